# SPDX-License-Identifier: MIT
span_lib = static_library(
  'span',
  'kinds.c',
  'shapes.c',
  dependencies: expr_dep,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
span_dep = declare_dependency(link_with: span_lib, dependencies: expr_dep)
consumer_deps += span_dep
