# SPDX-License-Identifier: MIT
kernel_sources = files(
  'bridge_layout.c',
  'converter.c',
  'format_file.c',
  'held.c',
  'hints.c',
  'probe_classes.c',
  'recipe.c',
  'recipe_match.c',
  'sprint.c',
  'steps.c',
  'task_state.c',
)
subdir('syscalls')

kernel_needs = [pack_dep, schema_dep, traceevent_dep]
kernel_lib = static_library(
  'kernel',
  kernel_sources,
  dependencies: kernel_needs,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
kernel_dep = declare_dependency(link_with: kernel_lib, dependencies: kernel_needs)
consumer_deps += kernel_dep
