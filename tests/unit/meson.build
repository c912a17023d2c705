# SPDX-License-Identifier: MIT
foreach source : run_command(list_sources, meson.current_source_dir(), check: true).stdout().split()
  program = executable(
    'unit-' + fs.stem(source),
    source,
    c_args: '-DSAMPLES="@0@"'.format(meson.project_source_root() / 'tests/samples'),
    dependencies: [cmocka_dep, m_dep, threads_dep, bsd_dep, json_c_dep, test_deps],
    build_by_default: false,
  )
  test(fs.stem(source), program, timeout: 300)
endforeach
