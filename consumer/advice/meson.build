# SPDX-License-Identifier: MIT
advice_lib = static_library('advice', 'advice.c', 'policy.c', dependencies: base_dep)
advice_dep = declare_dependency(link_with: advice_lib, dependencies: base_dep)
consumer_deps += advice_dep
