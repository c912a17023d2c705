# SPDX-License-Identifier: MIT
expr_needs = [base_dep, schema_dep]
expr_lib = static_library(
  'expr',
  'address.c',
  'check.c',
  'integer.c',
  'literal.c',
  'parse.c',
  'parts.c',
  'program.c',
  dependencies: expr_needs,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
expr_dep = declare_dependency(link_with: expr_lib, dependencies: expr_needs)
consumer_deps += expr_dep
