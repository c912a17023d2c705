# SPDX-License-Identifier: MIT
model_lib = static_library(
  'model',
  'absences.c',
  'actor.c',
  'ahead.c',
  'calls.c',
  'cpus.c',
  'events.c',
  'files/descriptors.c',
  'files/file_calls.c',
  'files/files.c',
  'files/processes.c',
  'gaps.c',
  'interrupts.c',
  'kept_stack.c',
  'lead_in.c',
  'live/files.c',
  'live/live.c',
  'marks.c',
  'model.c',
  'pace.c',
  'pending.c',
  'reader.c',
  'reasons/reasons.c',
  'reclaim.c',
  'requests.c',
  'run.c',
  'sched.c',
  'scout.c',
  'settle.c',
  'sockets/sockets.c',
  'spans.c',
  'system.c',
  'window.c',
  dependencies: reader_dep,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
model_dep = declare_dependency(link_with: model_lib, dependencies: reader_dep)
consumer_deps += model_dep

librubato = shared_library(
  'rubato',
  link_whole: [reader_lib, model_lib],
  dependencies: reader_needs,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'rubato.map',
  link_depends: 'rubato.map',
  version: '1.0.0',
  install: true,
)
install_headers('../read/rubato/rubato.h', subdir: 'rubato')
import('pkgconfig').generate(
  name: 'rubato',
  description: 'Reads the traces of the Rubato kernel tracer',
  libraries: ['-L${libdir}', '-lrubato'],
)
