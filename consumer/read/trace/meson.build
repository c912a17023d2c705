# SPDX-License-Identifier: MIT
reader_sources += files(
  'cgroups.c',
  'directory.c',
  'index.c',
  'late_path.c',
  'packet.c',
  'shelves.c',
  'stored.c',
  'task.c',
  'trace.c',
)
