# SPDX-License-Identifier: MIT
search_needs = [model_dep, scan_dep]
search_lib = static_library('search', 'search/event_match.c', 'search/slices.c', dependencies: search_needs)
search_dep = declare_dependency(link_with: search_lib, dependencies: search_needs)

profile_lib = static_library(
  'profile',
  'profile/profile.c',
  'profile/site.c',
  'profile/stacks.c',
  dependencies: model_dep,
)
profile_dep = declare_dependency(link_with: profile_lib, dependencies: model_dep)

report_lib = static_library(
  'report',
  'baseline.c',
  'findings/around.c',
  'findings/causes/disk.c',
  'findings/causes/frequency.c',
  'findings/causes/interrupt.c',
  'findings/causes/reclaim.c',
  'findings/causes/runnable.c',
  'findings/causes/sleep.c',
  'findings/findings.c',
  'findings/hindrance.c',
  'findings/history.c',
  'findings/moment.c',
  'findings/past.c',
  'findings/ranking.c',
  'findings/speech.c',
  'findings/speed.c',
  'findings/stall.c',
  'make.c',
  'report/histogram.c',
  'report/table.c',
  'summary.c',
  'views/block.c',
  'views/cpu.c',
  'views/files.c',
  'views/frequency.c',
  'views/idle.c',
  'views/irq.c',
  'views/locks.c',
  'views/marks.c',
  'views/memory.c',
  'views/offcpu.c',
  'views/offcpu_stacks.c',
  'views/power.c',
  'views/process_lives.c',
  'views/process_tree.c',
  'views/processes.c',
  'views/profile.c',
  'views/syscalls.c',
  'views/view.c',
  'views/wakeup.c',
  dependencies: profile_dep,
)
report_dep = declare_dependency(link_with: report_lib, dependencies: profile_dep)
consumer_deps += [search_dep, report_dep]
