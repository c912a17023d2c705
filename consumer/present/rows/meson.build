# SPDX-License-Identifier: MIT
rows_lib = static_library('rows', 'rows.c', dependencies: base_dep)
rows_dep = declare_dependency(link_with: rows_lib, dependencies: base_dep)
consumer_deps += rows_dep
