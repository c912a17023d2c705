# SPDX-License-Identifier: MIT
daemon_sources += files(
  'event_stacks.c',
  'match.c',
  'ruler.c',
  'rules.c',
  'sleepers.c',
  'stacks.c',
  'tap.c',
  'triggers.c',
  'waits.c',
)
