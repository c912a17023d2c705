# SPDX-License-Identifier: MIT
daemon_sources += files(
  'lookup.c',
  'mappings.c',
  'namer.c',
  'processes.c',
)
