# SPDX-License-Identifier: MIT
# Each folder builds a static library, and adds its dependency object here.
consumer_deps = []

subdir('base')
subdir('schema')
subdir('timing')
subdir('expr')
subdir('span')
subdir('log')
subdir('flat')
subdir('symbols')
subdir('reader')
subdir('format')
subdir('link')
subdir('sink')
subdir('drain')
subdir('export')
subdir('report')
subdir('page')
subdir('pool')
subdir('dump')
subdir('search')
subdir('recover')
subdir('receive')
subdir('advice')
subdir('plugin')

test_deps += consumer_deps
