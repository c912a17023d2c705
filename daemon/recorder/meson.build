# SPDX-License-Identifier: MIT
daemon_sources += files(
  'mark.c',
  'module/diagnosis.c',
  'module/module.c',
  'module/system.c',
)
