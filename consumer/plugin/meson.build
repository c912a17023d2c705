# SPDX-License-Identifier: MIT
plugin_folder = get_option('prefix') / get_option('libdir') / 'rubato' / 'plugins'
plugin_needs = [model_dep, threads_dep, dependency('dl')]
plugin_lib = static_library(
  'plugin',
  'advice.c',
  'control.c',
  'feed.c',
  'host.c',
  'loader.c',
  'policy.c',
  'process.c',
  'worker.c',
  c_args: '-DPLUGIN_FOLDER="@0@"'.format(plugin_folder),
  dependencies: plugin_needs,
)
install_headers('rubato/plugin.h', subdir: 'rubato')

# A program that hosts plug-ins gives them the whole of the public interface.
plugin_exports = '-Wl,--dynamic-list=' + meson.current_source_dir() / 'exports.list'
plugin_host_dep = declare_dependency(
  link_with: plugin_lib,
  link_args: get_option('analysis').allowed() ? [plugin_exports] : [],
  dependencies: plugin_needs,
)
consumer_deps += declare_dependency(link_with: plugin_lib, dependencies: plugin_needs)
test_deps += plugin_host_dep
