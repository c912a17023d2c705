# SPDX-License-Identifier: MIT
rubato_sources = files(
  'analyse.c',
  'child.c',
  'complete.c',
  'control.c',
  'doctor.c',
  'dump_file.c',
  'export.c',
  'follow.c',
  'hosting.c',
  'info.c',
  'info_stretches.c',
  'info_time.c',
  'info_triggers.c',
  'list.c',
  'listing.c',
  'main.c',
  'mark.c',
  'plugin.c',
  'print.c',
  'print_stretches.c',
  'reading.c',
  'receive.c',
  'record.c',
  'recover.c',
  'repair.c',
  'report.c',
  'search.c',
  'search_dump.c',
  'search_trace.c',
  'snapshot.c',
  'start.c',
  'status.c',
)
rubato_deps = [plugin_host_dep, daemon_dep]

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
