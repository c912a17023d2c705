# SPDX-License-Identifier: MIT
kernel_sources += files('syscall_layout.c', 'syscall_meanings.c', 'syscall_symbols.c')
kernel_sources += custom_target(
  input: 'syscall_names.txt',
  output: 'syscall_names.h',
  command: [find_program('syscall-names'), '@INPUT@', cc.cmd_array(), get_option('c_args')],
  capture: true,
)
