# SPDX-License-Identifier: MIT
urcu_dep = dependency('liburcu-cds')
sink_lib = static_library(
  'sink',
  files(
    'directory.c',
    'folder.c',
    'hook.c',
    'output.c',
    'retention.c',
    'series.c',
  ),
  dependencies: [base_dep, threads_dep, urcu_dep],
)
sink_dep = declare_dependency(link_with: sink_lib, dependencies: [base_dep, threads_dep, urcu_dep])
consumer_deps += sink_dep
