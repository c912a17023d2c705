# SPDX-License-Identifier: MIT
subdir('expr')
subdir('span')
