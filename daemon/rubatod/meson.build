# SPDX-License-Identifier: MIT
rubatod_sources = files(
  'access.c',
  'call.c',
  'config.c',
  'feed.c',
  'ini_file.c',
  'live.c',
  'log.c',
  'loop.c',
  'main.c',
  'manager.c',
  'methods.c',
  'opener.c',
  'roster.c',
  'server.c',
  'share.c',
  'snapshots.c',
  'state.c',
  'summary.c',
  'worker.c',
)
rubatod_deps = [daemon_dep, dependency('inih'), dependency('liburcu-memb'), systemd_dep]

rubatod = executable(
  'rubatod',
  rubatod_sources,
  dependencies: rubatod_deps,
  build_by_default: not one_program,
  install: not one_program,
  install_dir: get_option('sbindir'),
)
