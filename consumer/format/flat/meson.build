# SPDX-License-Identifier: MIT
flat_needs = [base_dep, schema_dep, threads_dep, zstd_dep]
flat_lib = static_library(
  'flat',
  'block.c',
  'columns.c',
  'decoder.c',
  'encoder.c',
  'index.c',
  'input.c',
  'planes.c',
  'source.c',
  'writer.c',
  dependencies: flat_needs,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
flat_dep = declare_dependency(link_with: flat_lib, dependencies: flat_needs)
consumer_deps += flat_dep
