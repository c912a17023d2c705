# SPDX-License-Identifier: MIT
subdir('schema')
# Each folder builds a static library, and adds its dependency object here.
consumer_deps = []

subdir('base')
subdir('timing')
subdir('pool')
subdir('dump')
subdir('search')

test_deps += consumer_deps
