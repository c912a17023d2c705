# SPDX-License-Identifier: MIT
pool_lib = static_library('pool', 'pool.c', dependencies: [base_dep, threads_dep])
pool_dep = declare_dependency(link_with: pool_lib, dependencies: [base_dep, threads_dep])
consumer_deps += pool_dep
