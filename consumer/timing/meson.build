# SPDX-License-Identifier: MIT
timing_lib = static_library(
  'timing',
  'date.c',
  'duration.c',
  'segment.c',
  'wall.c',
  'when.c',
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
timing_dep = declare_dependency(link_with: timing_lib)
test_deps += timing_dep
