# SPDX-License-Identifier: MIT
subdir('schema')
subdir('log')
subdir('flat')
