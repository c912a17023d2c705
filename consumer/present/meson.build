# SPDX-License-Identifier: MIT
subdir('rows')
subdir('text')
subdir('report')
subdir('export')
subdir('page')
