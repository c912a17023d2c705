# SPDX-License-Identifier: MIT
rubato_sources = files(
  'complete.c',
  'main.c',
  'read/analyse.c',
  'read/count.c',
  'read/count_answer.c',
  'read/count_events.c',
  'read/count_live.c',
  'read/dump_file.c',
  'read/export.c',
  'read/follow.c',
  'read/hosting.c',
  'read/info.c',
  'read/info_time.c',
  'read/info_triggers.c',
  'read/listing.c',
  'read/own.c',
  'read/plugin.c',
  'read/print.c',
  'read/print_strace.c',
  'read/print_stretches.c',
  'read/reading.c',
  'read/report.c',
  'read/running.c',
  'read/search.c',
  'read/search_dump.c',
  'read/search_trace.c',
  'read/sql/command.c',
  'read/top/command.c',
  'read/top/source.c',
  'read/view.c',
  'record/child.c',
  'record/control.c',
  'record/doctor.c',
  'record/list.c',
  'record/mark.c',
  'record/record.c',
  'record/recording.c',
  'record/snapshot.c',
  'record/start.c',
  'record/status.c',
  'store/receive.c',
  'store/recover.c',
  'store/repair.c',
)
rubato_deps = [plugin_host_dep, daemon_dep]
if sqlite_dep.found()
  rubato_sources += files('read/sql/editor.c', 'read/sql/prompt.c', 'read/sql/shell.c')
  rubato_deps += [sql_dep, edit_dep]
endif
if ncurses_dep.found()
  rubato_sources += files('read/top/keys.c', 'read/top/screen.c')
  rubato_deps += ncurses_dep
endif

if one_program
  parts = {'rubato': [rubato_sources, rubato_deps], 'rubatod': [rubatod_sources, rubatod_deps]}
  rubato_sources = files('one_program.c')
  foreach name, part : parts
    renamed = static_library(
      name + '-main',
      part[0],
      c_args: ['-Dmain=' + name + '_main', '-include', 'daemon/cli/one_program.h'],
      dependencies: part[1],
    )
    rubato_deps += declare_dependency(link_with: renamed, dependencies: part[1])
  endforeach
  install_symlink(
    'rubatod',
    pointing_to: '..' / get_option('bindir') / 'rubato',
    install_dir: get_option('sbindir'),
  )
endif

rubato = executable('rubato', rubato_sources, dependencies: rubato_deps, install: true)
