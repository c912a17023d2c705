# SPDX-License-Identifier: MIT
subdir('search')
subdir('report')
