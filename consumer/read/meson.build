# SPDX-License-Identifier: MIT
subdir('timing')
subdir('symbols')
subdir('dump')
subdir('scan')

# These four make one library.
reader_sources = []
subdir('trace')
subdir('item')
subdir('frequency')
subdir('reader')
