# SPDX-License-Identifier: MIT
subdir('text')
subdir('report')
subdir('export')
subdir('page')
