# SPDX-License-Identifier: MIT
daemon_sources += files('path.c')
if elf_dep.found()
  daemon_sources += files(
    'code/arm64.c',
    'code/body.c',
    'code/exceptions.c',
    'code/exits.c',
    'code/program.c',
    'code/run.c',
  )
  daemon_deps += [elf_dep, dw_dep]
endif
if zydis_dep.found()
  daemon_sources += files('code/x86.c')
  daemon_deps += zydis_dep
endif
