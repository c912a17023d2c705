# SPDX-License-Identifier: MIT
rubato = executable(
  'rubato',
  files(
    'child.c',
    'command.c',
    'doctor.c',
    'dump_file.c',
    'export.c',
    'info.c',
    'info_time.c',
    'list.c',
    'main.c',
    'message.c',
    'record.c',
    'print.c',
    'reading.c',
    'search.c',
    'search_dump.c',
  ),
  dependencies: daemon_dep,
  install: true,
)
