# SPDX-License-Identifier: MIT
dump_deps = [base_dep, zlib_dep, lzo_dep, snappy_dep, zstd_dep]
dump_lib = static_library(
  'dump',
  files(
    'codec.c',
    'dump.c',
    'elf.c',
    'extents.c',
    'image.c',
    'kdump.c',
    'paging.c',
  ),
  dependencies: dump_deps,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
dump_dep = declare_dependency(link_with: dump_lib, dependencies: dump_deps)
consumer_deps += dump_dep
