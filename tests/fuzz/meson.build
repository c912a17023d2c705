# SPDX-License-Identifier: MIT
foreach source : run_command(list_sources, meson.current_source_dir(), check: true).stdout().split()
  executable(
    'fuzz-' + fs.stem(source),
    source,
    link_args: '-fsanitize=fuzzer',
    dependencies: [m_dep, threads_dep, bsd_dep, json_c_dep, test_deps],
    build_by_default: false,
  )
endforeach
