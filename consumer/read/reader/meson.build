# SPDX-License-Identifier: MIT
reader_needs = [base_dep, flat_dep, schema_dep, timing_dep, span_dep, symbols_dep, log_decoder_dep, threads_dep]
reader_lib = static_library(
  'reader',
  reader_sources,
  '../../model/gaps.c',
  'open.c',
  'reader.c',
  '../../model/spans.c',
  c_args: cc.get_supported_arguments('-fno-semantic-interposition'),
  dependencies: reader_needs,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
reader_dep = declare_dependency(link_with: reader_lib, dependencies: reader_needs)
consumer_deps += reader_dep

librubato = shared_library(
  'rubato',
  link_whole: reader_lib,
  dependencies: reader_needs,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'rubato.map',
  link_depends: 'rubato.map',
  version: '1.0.0',
  install: true,
)
install_headers('../rubato/rubato.h', subdir: 'rubato')
import('pkgconfig').generate(
  name: 'rubato',
  description: 'Reads the traces of the Rubato kernel tracer',
  libraries: ['-L${libdir}', '-lrubato'],
)
