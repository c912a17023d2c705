# SPDX-License-Identifier: MIT
daemon_sources += files('editor.c', 'sharing.c')
if dw_dep.found()
  daemon_sources += files('results.c', 'tables.c', 'unwinder.c')
endif
