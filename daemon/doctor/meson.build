# SPDX-License-Identifier: MIT
daemon_sources += files(
  'diagnosis.c',
  'system.c',
)
