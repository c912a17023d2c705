# SPDX-License-Identifier: MIT
page_markup = custom_target(
  input: 'web/page.html',
  output: 'markup.h',
  command: [find_program('embed'), '@INPUT@'],
  depend_files: files(
    'web/base.js',
    'web/brush.js',
    'web/flame.js',
    'web/lane.js',
    'web/main.js',
    'web/overview.js',
    'web/page.css',
    'web/paint.js',
    'web/rows.js',
    'web/steer.js',
    'web/tables.js',
    'web/timeline.js',
  ),
  capture: true,
)
page_needs = [export_dep, report_dep]
page_lib = static_library(
  'page',
  'activity.c',
  'data.c',
  'drawing.c',
  'lanes.c',
  'page.c',
  'timeline.c',
  page_markup,
  dependencies: page_needs,
)
page_dep = declare_dependency(link_with: page_lib, dependencies: page_needs)
consumer_deps += page_dep
