# SPDX-License-Identifier: MIT
rubato = executable(
  'rubato',
  files(
    'command.c',
    'main.c',
    'message.c',
  ),
  dependencies: daemon_dep,
  install: true,
)
