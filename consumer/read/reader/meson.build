# SPDX-License-Identifier: MIT
reader_needs = [
  base_dep,
  flat_dep,
  import_needs,
  log_decoder_dep,
  schema_dep,
  span_dep,
  symbols_dep,
  threads_dep,
  timing_dep,
  writer_dep,
]
reader_lib = static_library(
  'reader',
  reader_sources,
  'reader.c',
  c_args: cc.get_supported_arguments('-fno-semantic-interposition'),
  dependencies: reader_needs,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
reader_dep = declare_dependency(link_with: reader_lib, dependencies: reader_needs)
consumer_deps += reader_dep
