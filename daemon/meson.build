# SPDX-License-Identifier: MIT
# What rubato and rubatod share. A folder below adds its files to this list.
daemon_sources = []
daemon_deps = [consumer_deps, json_c_dep, threads_dep, traceevent_dep, tracefs_dep]

subdir('base')
subdir('events')
subdir('recorder')
subdir('trace')
subdir('control')

daemon_lib = static_library('daemon', daemon_sources, dependencies: daemon_deps)
daemon_dep = declare_dependency(link_with: daemon_lib, dependencies: daemon_deps)
test_deps += daemon_dep

one_program = get_option('one_program')
subdir('rubatod')
subdir('cli')
