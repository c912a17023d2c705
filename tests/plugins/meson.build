# SPDX-License-Identifier: MIT
foreach name : ['lister', 'puppet']
  shared_module(name, name + '.c', name_prefix: '', include_directories: plugin_includes)
endforeach
