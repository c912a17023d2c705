# SPDX-License-Identifier: MIT
receive_needs = [link_dep, reader_dep, sink_dep]
receive_lib = static_library(
  'receive',
  'intake.c',
  'receiver.c',
  'store.c',
  dependencies: receive_needs,
)
receive_dep = declare_dependency(link_with: receive_lib, dependencies: receive_needs)
consumer_deps += receive_dep
