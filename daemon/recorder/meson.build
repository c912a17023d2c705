# SPDX-License-Identifier: MIT
daemon_sources += files(
  'mark.c',
  'module/diagnosis.c',
  'module/events.c',
  'module/module.c',
  'module/operations.c',
  'module/rings.c',
  'module/system.c',
  'recorder.c',
)

if tracefs_dep.found()
  subdir('ftrace')
endif
