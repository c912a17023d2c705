# SPDX-License-Identifier: MIT
rubatod_sources = files(
  'call.c',
  'loop.c',
  'main.c',
  'methods.c',
  'process/access.c',
  'process/log.c',
  'process/manager.c',
  'process/opener.c',
  'process/state.c',
  'process/worker.c',
  'server.c',
  'traces/config.c',
  'traces/feed.c',
  'traces/ini_file.c',
  'traces/live.c',
  'traces/roster.c',
  'traces/share.c',
  'traces/snapshots.c',
  'traces/summary.c',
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
