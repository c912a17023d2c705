# SPDX-License-Identifier: MIT
text_lib = static_library(
  'text',
  'fields.c',
  'frames.c',
  'hint.c',
  'listing.c',
  'one_field.c',
  'printer.c',
  'strace/descriptors.c',
  'strace/entries.c',
  'strace/habits.c',
  'strace/notices.c',
  'strace/strace.c',
  'strace/values.c',
  'time_style.c',
  get_option('analysis').allowed() ? 'nesting.c' : [],
  dependencies: search_dep,
)
text_dep = declare_dependency(link_with: text_lib, dependencies: search_dep)
consumer_deps += text_dep
