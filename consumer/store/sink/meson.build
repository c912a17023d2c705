# SPDX-License-Identifier: MIT
urcu_dep = dependency('liburcu-cds')
sink_lib = static_library(
  'sink',
  files(
    'census.c',
    'chunk.c',
    'directory.c',
    'file.c',
    'folder.c',
    'hook.c',
    'ledger.c',
    'outlet.c',
    'output.c',
    'retention.c',
    'series.c',
    'space.c',
    'tidy.c',
  ),
  dependencies: [link_dep, urcu_dep, writer_dep],
)
sink_dep = declare_dependency(link_with: sink_lib, dependencies: [link_dep, urcu_dep, writer_dep])
consumer_deps += sink_dep
