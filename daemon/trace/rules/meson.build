# SPDX-License-Identifier: MIT
daemon_sources += files(
  'rules.c',
  'span_rules.c',
  'stack_rules.c',
  'table.c',
  'tasks.c',
)
