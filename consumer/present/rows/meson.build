# SPDX-License-Identifier: MIT
rows_lib = static_library('rows', 'rows.c', dependencies: base_dep)
rows_dep = declare_dependency(link_with: rows_lib, dependencies: base_dep)
consumer_deps += rows_dep

counts_needs = [rows_dep, count_dep]
counts_lib = static_library('counts', 'amounts.c', 'counts.c', dependencies: counts_needs)
consumer_deps += declare_dependency(link_with: counts_lib, dependencies: counts_needs)
