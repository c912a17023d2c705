# SPDX-License-Identifier: MIT
pack_lib = static_library(
  'pack',
  'packer.c',
  'roster.c',
  dependencies: base_dep,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
pack_dep = declare_dependency(link_with: pack_lib, dependencies: base_dep)
consumer_deps += pack_dep
