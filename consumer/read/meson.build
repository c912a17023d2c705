# SPDX-License-Identifier: MIT
subdir('timing')
subdir('symbols')
subdir('unwind')
subdir('dump')
subdir('scan')

# These five make one library.
reader_sources = []
subdir('trace')
subdir('item')
subdir('open')
subdir('frequency')
subdir('reader')
