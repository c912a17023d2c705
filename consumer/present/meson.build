# SPDX-License-Identifier: MIT
subdir('rows')
subdir('text')
subdir('report')
subdir('top')
subdir('export')
subdir('page')
