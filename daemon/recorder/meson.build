# SPDX-License-Identifier: MIT
daemon_sources += files(
  'choice/choice.c',
  'mark.c',
  'module/diagnosis.c',
  'module/events.c',
  'module/module.c',
  'module/operations.c',
  'module/rings.c',
  'module/system.c',
)

if tracefs_dep.found()
  subdir('ftrace')
endif
