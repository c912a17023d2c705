# SPDX-License-Identifier: MIT
daemon_sources += files(
  'buffers.c',
  'chunks.c',
  'describe.c',
  'events.c',
  'graph.c',
  'incomplete.c',
  'keeper.c',
  'late_cpus.c',
  'memo.c',
  'options.c',
  'setup.c',
  'status.c',
  'survival.c',
  'system.c',
  'system_sockets.c',
  'trace.c',
  'triggers.c',
  'waits.c',
)

subdir('advice')
subdir('machine')
subdir('names')
subdir('programs')
subdir('rules')
subdir('stacks')
