# SPDX-License-Identifier: MIT
daemon_sources += files('advisor.c', 'apply.c', 'frequency.c', 'settings.c')
