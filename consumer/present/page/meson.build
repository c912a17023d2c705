# SPDX-License-Identifier: MIT
page_markup = custom_target(
  input: 'web/page.html',
  output: 'markup.h',
  command: [find_program('embed'), '@INPUT@', '@OUTPUT@', '@DEPFILE@'],
  depfile: 'markup.d',
)
page_sources = files(
  'answer/budget.c',
  'answer/data.c',
  'answer/events.c',
  'answer/flame.c',
  'answer/outline.c',
  'answer/report.c',
  'answer/slices.c',
  'gather/activity.c',
  'gather/gather.c',
  'gather/machine.c',
  'gather/programs.c',
  'gather/series.c',
  'gather/tasks.c',
  'gather/timeline.c',
  'gather/weights.c',
  'page.c',
  'store/labels.c',
  'store/lane.c',
  'store/spill.c',
)
page_needs = [export_dep, report_dep]
if microhttpd_dep.found()
  page_sources += files('http.c', 'questions.c', 'viewer.c')
  # It is loaded when it is needed, so only its header is used here.
  page_needs += [microhttpd_dep.partial_dependency(compile_args: true, includes: true), dependency('dl')]
endif
page_lib = static_library('page', page_sources, page_markup, dependencies: page_needs)
page_dep = declare_dependency(link_with: page_lib, dependencies: page_needs)
consumer_deps += page_dep
