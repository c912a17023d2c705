# SPDX-License-Identifier: MIT
subdir('timing')
subdir('symbols')
subdir('dump')
subdir('scan')
subdir('reader')
