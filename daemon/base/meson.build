# SPDX-License-Identifier: MIT
daemon_sources += files('command.c', 'errand.c', 'kernelfs.c', 'message.c', 'option.c', 'perf.c')
