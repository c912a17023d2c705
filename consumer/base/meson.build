# SPDX-License-Identifier: MIT
base_lib = static_library(
  'base',
  files(
    'clock.c',
    'cpu_list.c',
    'crc.c',
    'error.c',
    'host.c',
    'map.c',
    'pool.c',
    'read_at.c',
    'scratch.c',
    'text/address.c',
    'text/escape.c',
    'text/json_parse.c',
    'text/json_write.c',
    'text/nearest.c',
    'text/outbuf.c',
    'text/value.c',
  ),
  dependencies: [bsd_dep, json_c_dep, threads_dep],
  gnu_symbol_visibility: 'hidden',
)
base_dep = declare_dependency(link_with: base_lib, dependencies: [bsd_dep, json_c_dep, threads_dep])
consumer_deps += base_dep
