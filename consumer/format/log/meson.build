# SPDX-License-Identifier: MIT
log_decoder_lib = static_library(
  'log-decoder',
  files('block.c', 'file.c', 'index.c', 'pieces.c', 'render.c', 'template.c'),
  log_format_source,
  dependencies: base_dep,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
log_decoder_dep = declare_dependency(link_with: log_decoder_lib, dependencies: base_dep)
consumer_deps += log_decoder_dep
