# SPDX-License-Identifier: MIT
reader_sources += files(
  'convert.c',
  'history.c',
  'record.c',
  'speeds.c',
  'stretches.c',
)
