# SPDX-License-Identifier: MIT
link_lib = static_library(
  'link',
  'link.c',
  'memory.c',
  'pci.c',
  'pipes.c',
  'queue.c',
  'sink.c',
  dependencies: flat_dep,
)
link_dep = declare_dependency(link_with: link_lib, dependencies: flat_dep)
consumer_deps += link_dep
