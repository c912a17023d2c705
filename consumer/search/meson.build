# SPDX-License-Identifier: MIT
search_deps = [base_dep, dump_dep, json_c_dep, pool_dep]
search_lib = static_library(
  'search',
  files(
    'dump_search.c',
    'needles.c',
    'scanner.c',
  ),
  dependencies: search_deps,
)
search_dep = declare_dependency(link_with: search_lib, dependencies: search_deps)
consumer_deps += search_dep
