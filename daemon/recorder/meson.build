# SPDX-License-Identifier: MIT
daemon_sources += files(
  'module/diagnosis.c',
  'module/mark.c',
  'module/module.c',
  'module/system.c',
)
