# SPDX-License-Identifier: MIT
subdir('text')
subdir('export')
subdir('page')
