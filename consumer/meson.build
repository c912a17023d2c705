# SPDX-License-Identifier: MIT
subdir('schema')
subdir('timing')
# Each folder builds a static library, and adds its dependency object here.
consumer_deps = []

subdir('base')

test_deps += consumer_deps
