# SPDX-License-Identifier: MIT
subdir('timing')
subdir('symbols')
subdir('unwind')
subdir('dump')
subdir('scan')

# These six make one library.
reader_sources = []
subdir('trace')
subdir('item')
subdir('import')
subdir('open')
subdir('frequency')
subdir('reader')
