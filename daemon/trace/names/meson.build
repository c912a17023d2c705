# SPDX-License-Identifier: MIT
daemon_sources += files(
  'addresses.c',
  'contents.c',
  'feed.c',
  'files.c',
  'jit.c',
  'kernel_code.c',
  'lookup.c',
  'mappings.c',
  'namer.c',
  'perf_map.c',
  'proc.c',
  'processes.c',
  'reach.c',
  'tail.c',
  'visit.c',
)
