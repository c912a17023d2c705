# SPDX-License-Identifier: MIT
# Each folder builds a static library, and adds its dependency object here.
consumer_deps = []

subdir('base')
subdir('format')
subdir('query')
subdir('read')
subdir('store')
subdir('model')
subdir('analysis')
subdir('present')
subdir('plugin')

test_deps += consumer_deps
