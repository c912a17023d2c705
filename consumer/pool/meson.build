# SPDX-License-Identifier: MIT
pool_lib = static_library('pool', 'pool.c', dependencies: threads_dep)
pool_dep = declare_dependency(link_with: pool_lib, dependencies: threads_dep)
consumer_deps += pool_dep
