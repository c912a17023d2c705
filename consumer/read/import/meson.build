# SPDX-License-Identifier: MIT
import_sources = files('formats.c', 'import.c', 'spool.c')
import_needs = [kernel_dep, pack_dep]
subdir('dat')
subdir('named')
subdir('text')
subdir('lttng')

if get_option('analysis').allowed()
  reader_sources += import_sources
else
  import_needs = []
endif
