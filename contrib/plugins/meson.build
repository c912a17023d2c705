# SPDX-License-Identifier: MIT
# They are built as anyone's would be: against the public headers, and linked with nothing.
plugin_includes = include_directories('../../consumer/plugin', '../../consumer/read')
foreach name : ['cache', 'detector', 'profiler', 'tuner']
  shared_module(
    name,
    name + '.c',
    name_prefix: '',
    include_directories: plugin_includes,
    implicit_include_directories: false,
    install: get_option('analysis').allowed(),
    install_dir: plugin_folder,
  )
endforeach
