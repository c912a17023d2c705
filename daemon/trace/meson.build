# SPDX-License-Identifier: MIT
daemon_sources += files(
  'buffers.c',
  'chunks.c',
  'describe.c',
  'events.c',
  'keeper.c',
  'memo.c',
  'options.c',
  'status.c',
  'system.c',
  'trace.c',
  'triggers.c',
)
