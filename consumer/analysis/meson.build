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
  'energy/fit.c',
  'energy/ledger.c',
  'energy/meters.c',
  'energy/prices.c',
  'energy/work.c',
  'findings/around.c',
  'findings/burst.c',
  'findings/findings.c',
  'findings/habit.c',
  'findings/lookouts/awake.c',
  'findings/lookouts/disk.c',
  'findings/lookouts/frame.c',
  'findings/lookouts/frequency.c',
  'findings/lookouts/held.c',
  'findings/lookouts/interrupt.c',
  'findings/lookouts/kill.c',
  'findings/lookouts/own.c',
  'findings/lookouts/reclaim.c',
  'findings/lookouts/runnable.c',
  'findings/lookouts/sleep.c',
  'findings/lookouts/step.c',
  'findings/moment.c',
  'findings/origin.c',
  'findings/publish.c',
  'findings/ranking.c',
  'findings/speech.c',
  'findings/speed.c',
  'findings/stall.c',
  'make.c',
  'path/cause.c',
  'path/course.c',
  'path/hindrance.c',
  'path/late.c',
  'path/lineage.c',
  'path/part.c',
  'path/paths.c',
  'path/rota.c',
  'path/split.c',
  'path/spot.c',
  'report/histogram.c',
  'report/table.c',
  'summary.c',
  'views/block.c',
  'views/counters.c',
  'views/cpu.c',
  'views/energy.c',
  'views/files.c',
  'views/frames.c',
  'views/frequency.c',
  'views/idle.c',
  'views/irq.c',
  'views/locks.c',
  'views/marks.c',
  'views/memory.c',
  'views/net.c',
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
  'watch/cut.c',
  'watch/news.c',
  'watch/watch.c',
  dependencies: profile_dep,
)
report_dep = declare_dependency(link_with: report_lib, dependencies: profile_dep)
consumer_deps += [search_dep, report_dep]

count_needs = [search_dep, report_dep]
count_lib = static_library(
  'count',
  'count/counter.c',
  'count/groups.c',
  'count/key.c',
  'count/paths.c',
  'count/plan.c',
  'count/question.c',
  'count/spread.c',
  'count/stored.c',
  dependencies: count_needs,
)
count_dep = declare_dependency(link_with: count_lib, dependencies: count_needs)
consumer_deps += count_dep

if sqlite_dep.found()
  subdir('sql')
endif
