# SPDX-License-Identifier: MIT
format_lib = static_library(
  'format',
  'escape.c',
  'fields.c',
  'frames.c',
  'hint.c',
  'outbuf.c',
  'printer.c',
  'time_style.c',
  dependencies: reader_dep,
)
format_dep = declare_dependency(link_with: format_lib, dependencies: reader_dep)
consumer_deps += format_dep
