# SPDX-License-Identifier: MIT
search_deps = [base_dep, dump_dep, format_dep, pool_dep, reader_dep]
search_lib = static_library(
  'search',
  files(
    'dump_search.c',
    'event_match.c',
    'listing.c',
    'needles.c',
    'scanner.c',
    'slices.c',
  ),
  dependencies: search_deps,
)
search_dep = declare_dependency(link_with: search_lib, dependencies: search_deps)
consumer_deps += search_dep
