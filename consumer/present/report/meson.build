# SPDX-License-Identifier: MIT
report_output_lib = static_library('report_output', 'json.c', 'text.c', dependencies: report_dep)
consumer_deps += declare_dependency(link_with: report_output_lib, dependencies: report_dep)
