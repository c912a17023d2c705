# SPDX-License-Identifier: MIT
reader_sources += files(
  'condition.c',
  'frame_table.c',
  'gathered.c',
  'item.c',
  'lane.c',
  'log_class.c',
  'log_mark.c',
  'log_source.c',
  'message.c',
  'selection.c',
  'stack.c',
)
