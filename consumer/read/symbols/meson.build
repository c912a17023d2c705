# SPDX-License-Identifier: MIT
symbols_lib = static_library(
  'symbols',
  'ranges.c',
  'stored.c',
  'symbols.c',
  dependencies: base_dep,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
symbols_dep = declare_dependency(link_with: symbols_lib, dependencies: base_dep)

# Apart, as only the programs read ELF files and demangle: librubato needs none of these libraries.
binary_sources = files('binary.c', 'debug/sources.c', 'demangle.c')
binary_needs = [symbols_dep, iberty_dep, threads_dep]
if elf_dep.found()
  binary_sources += files(
    'elf/file.c',
    'elf/go.c',
    'elf/index.c',
    'elf/plt.c',
    'elf/separate.c',
    'elf/table.c',
    'elf/unwind.c',
  )
  binary_needs += [elf_dep, lzma_dep, zlib_dep]
endif
if dw_dep.found()
  binary_sources += files('debug/finder.c', 'debug/lines.c', 'debug/server.c')
  binary_needs += [dw_dep, debuginfod_dep]
endif
binary_lib = static_library('binary', binary_sources, dependencies: binary_needs)
binary_dep = declare_dependency(link_with: binary_lib, dependencies: binary_needs)
consumer_deps += [symbols_dep, binary_dep]
