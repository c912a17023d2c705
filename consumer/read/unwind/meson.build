# SPDX-License-Identifier: MIT
# Apart, as only recording unwinds: librubato needs no libdw.
if dw_dep.found()
  unwind_lib = static_library(
    'unwind',
    'cfi.c',
    'cfi_screen.c',
    'entries.c',
    'excerpt.c',
    'exidx.c',
    'state.c',
    'table.c',
    'unwind.c',
    dependencies: [binary_dep, dw_dep],
  )
  consumer_deps += declare_dependency(link_with: unwind_lib, dependencies: binary_dep)
endif
