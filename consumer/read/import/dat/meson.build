# SPDX-License-Identifier: MIT
import_sources += files(
  'classes.c',
  'cursor.c',
  'dat.c',
  'file.c',
  'kallsyms.c',
  'losses.c',
  'options.c',
  'printk.c',
  'records.c',
  'stream.c',
  'syscalls.c',
  'taster.c',
  'types.c',
  'version6.c',
  'version7.c',
)
import_needs += dump_dep
