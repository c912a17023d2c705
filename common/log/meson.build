# SPDX-License-Identifier: MIT
log_format_source = files('format.c')
log_inc = include_directories('include')
log_map = files('librubato-log.map')

log_lib = shared_library(
  'rubato-log',
  files(
    'attach.c',
    'buffer.c',
    'clock.c',
    'courier.c',
    'file.c',
    'guard.c',
    'message.c',
    'part.c',
    'path.c',
    'process.c',
    'repair.c',
    'seat.c',
    'sender.c',
    'site.c',
    'span.c',
    'store.c',
    'stream.c',
    'sweep.c',
    'system.c',
    'thread.c',
  ),
  log_format_source,
  include_directories: log_inc,
  dependencies: threads_dep,
  gnu_symbol_visibility: 'hidden',
  # Threads hold its destructor and its buffers, so dlclose must leave it loaded. Lazy binding
  # would need kilobytes of a signal handler's stack.
  link_args: [
    '-Wl,--version-script=' + meson.current_source_dir() / 'librubato-log.map',
    '-Wl,-z,nodelete',
    '-Wl,-z,now',
  ],
  link_depends: log_map,
  version: '1.2.0',
  install: true,
)
log_dep = declare_dependency(link_with: log_lib, include_directories: log_inc)
test_deps += log_dep

install_headers('include/rubato/log.h', subdir: 'rubato')
import('pkgconfig').generate(log_lib, description: 'Binary logging with printf formats')
