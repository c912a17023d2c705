# SPDX-License-Identifier: MIT
drain_lib = static_library(
  'drain',
  files(
    'drain.c',
    'ring.c',
    'snapshot.c',
    'stream.c',
    'workers.c',
  ),
  dependencies: [sink_dep, numa_dep],
)
drain_dep = declare_dependency(link_with: drain_lib, dependencies: [sink_dep, numa_dep])
consumer_deps += drain_dep
