# SPDX-License-Identifier: MIT
rubato = executable(
  'rubato',
  files(
    'command.c',
    'doctor.c',
    'dump_file.c',
    'list.c',
    'main.c',
    'message.c',
    'search.c',
    'search_dump.c',
  ),
  dependencies: daemon_dep,
  install: true,
)
