# SPDX-License-Identifier: MIT
base_lib = static_library(
  'base',
  files(
    'cpu_list.c',
    'crc.c',
    'error.c',
    'host.c',
    'intern.c',
    'json_parse.c',
    'nearest.c',
    'read_at.c',
    'value.c',
  ),
  dependencies: [bsd_dep, json_c_dep, threads_dep],
  gnu_symbol_visibility: 'hidden',
)
base_dep = declare_dependency(link_with: base_lib, dependencies: [bsd_dep, json_c_dep, threads_dep])
consumer_deps += base_dep
