# SPDX-License-Identifier: MIT
daemon_sources += files('command.c', 'kernelfs.c', 'message.c', 'option.c')
