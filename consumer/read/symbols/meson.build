# SPDX-License-Identifier: MIT
symbols_lib = static_library(
  'symbols',
  'symbols.c',
  dependencies: base_dep,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
symbols_dep = declare_dependency(link_with: symbols_lib, dependencies: base_dep)

# Apart, as only recording reads programs: librubato needs no libelf.
binary_lib = static_library('binary', 'binary.c', 'demangle.c', dependencies: [base_dep, elf_dep])
consumer_deps += [symbols_dep, declare_dependency(link_with: binary_lib, dependencies: [elf_dep, iberty_dep])]
