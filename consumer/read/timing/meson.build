# SPDX-License-Identifier: MIT
timing_lib = static_library(
  'timing',
  'bound.c',
  'date.c',
  'segment.c',
  'wall.c',
  'when.c',
  gnu_symbol_visibility: 'hidden',
  pic: true,
  dependencies: base_dep,
)
timing_dep = declare_dependency(link_with: timing_lib, dependencies: base_dep)
consumer_deps += timing_dep
