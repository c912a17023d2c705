# SPDX-License-Identifier: MIT
daemon_sources += files('door.c', 'gatherer.c', 'judge.c', 'stock.c', 'writer.c')
