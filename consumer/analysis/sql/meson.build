# SPDX-License-Identifier: MIT
sql_needs = [report_dep, sqlite_dep]
sql_lib = static_library(
  'sql',
  'buckets.c',
  'copy.c',
  'database.c',
  'engine.c',
  'functions.c',
  'guard.c',
  'mistakes.c',
  'plan.c',
  'save.c',
  'tables/backlog.c',
  'tables/catalog.c',
  'tables/event_columns.c',
  'tables/events.c',
  'tables/findings.c',
  'tables/input.c',
  'tables/losses.c',
  'tables/runs.c',
  'tables/table.c',
  'tables/tasks.c',
  'tables/waits.c',
  'vtab.c',
  dependencies: sql_needs,
)
sql_dep = declare_dependency(link_with: sql_lib, dependencies: sql_needs)
