# SPDX-License-Identifier: MIT
daemon_sources += files(
  'awaited.c',
  'bridge.c',
  'catalog.c',
  'constants.c',
  'dynamic.c',
  'gauges.c',
  'probes.c',
  'profile.c',
  'selection.c',
  'sets.c',
  'syscall_captures.c',
  'syscalls.c',
  'tracefs.c',
  'waits.c',
)
subdir('places')
daemon_sources += custom_target(
  output: 'syscall_numbers.h',
  command: [
    find_program('syscall-numbers'),
    host_machine.cpu_family(),
    (cc.sizeof('long') * 8).to_string(),
    kernel_dir != '' ? kernel_dir : get_option('kernel_dir'),
    cc.cmd_array(),
    get_option('c_args'),
  ],
  capture: true,
)
