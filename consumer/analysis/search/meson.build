# SPDX-License-Identifier: MIT
search_needs = [reader_dep, scan_dep]
search_lib = static_library('search', 'event_match.c', 'slices.c', dependencies: search_needs)
search_dep = declare_dependency(link_with: search_lib, dependencies: search_needs)
consumer_deps += search_dep
