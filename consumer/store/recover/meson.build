# SPDX-License-Identifier: MIT
recover_deps = [reader_dep, scan_dep, sink_dep]
recover_lib = static_library(
  'recover',
  files(
    'area.c',
    'audit.c',
    'manifest.c',
    'recovered.c',
    'recovery.c',
    'roots.c',
    'salvage.c',
    'survivor.c',
  ),
  dependencies: recover_deps,
)
recover_dep = declare_dependency(link_with: recover_lib, dependencies: recover_deps)
consumer_deps += recover_dep
