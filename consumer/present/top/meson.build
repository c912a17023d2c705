# SPDX-License-Identifier: MIT
top_lib = static_library('top', 'canvas.c', 'machine.c', 'pages.c', 'tasks.c', dependencies: report_dep)
consumer_deps += declare_dependency(link_with: top_lib, dependencies: report_dep)
