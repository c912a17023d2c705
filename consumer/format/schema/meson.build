# SPDX-License-Identifier: MIT
schema_lib = static_library(
  'schema',
  'fixed.c',
  'json_read.c',
  'json_write.c',
  'metadata.c',
  'pattern.c',
  'probe_pattern.c',
  'schema.c',
  'stretch.c',
  'seal.c',
  dependencies: [base_dep, json_c_dep],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
schema_dep = declare_dependency(link_with: schema_lib, dependencies: [base_dep, json_c_dep])
consumer_deps += schema_dep
