# SPDX-License-Identifier: MIT
foreach source : run_command(list_sources, meson.current_source_dir(), check: true).stdout().split()
  abi_args = []
  deps = [m_dep, threads_dep]
  text = fs.read(source)
  if source.endswith('32.c') and host_machine.cpu_family() == 'x86_64'
    # Debian keeps the asm/ headers of both x86 ABIs in the 64-bit folder.
    abi_args = ['-m32', '-static', '-idirafter', '/usr/include/x86_64-linux-gnu']
  elif text.contains('"consumer/') or text.contains('"daemon/') or text.contains('rubato.h')
    deps += [bsd_dep, json_c_dep, test_deps]
  elif text.contains('<rubato/log.h>')
    deps += log_dep
  endif
  executable(
    fs.stem(source),
    source,
    # On 32-bit ARM, C code has no unwind tables unless it asks.
    c_args: abi_args + ['-funwind-tables'],
    link_args: abi_args,
    dependencies: deps,
    build_by_default: false,
  )
endforeach
