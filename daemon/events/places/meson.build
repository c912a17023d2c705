# SPDX-License-Identifier: MIT
daemon_sources += files('code/path.c', 'kernel.c', 'place.c')
if elf_dep.found()
  daemon_sources += files(
    'choice.c',
    'code/arm64.c',
    'code/body.c',
    'code/exceptions.c',
    'code/exits.c',
    'code/program.c',
    'code/run.c',
    'function.c',
    'operand.c',
    'spelling.c',
    'usdt.c',
  )
  daemon_deps += [elf_dep, dw_dep]
endif
if zydis_dep.found()
  daemon_sources += files('code/x86.c')
  daemon_deps += zydis_dep
endif
