# SPDX-License-Identifier: MIT
scan_lib = static_library('scan', 'dump_search.c', 'needles.c', 'scanner.c', dependencies: dump_dep)
scan_dep = declare_dependency(link_with: scan_lib, dependencies: dump_dep)
consumer_deps += scan_dep
