# SPDX-License-Identifier: MIT
subdir('schema')
subdir('log')
subdir('flat')

writer_lib = static_library('writer', 'edge.c', 'writer.c', dependencies: base_dep, pic: true)
writer_dep = declare_dependency(link_with: writer_lib, dependencies: base_dep)
consumer_deps += writer_dep

subdir('pack')
subdir('kernel')
