# SPDX-License-Identifier: MIT
subdir('timing')
