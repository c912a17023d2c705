# SPDX-License-Identifier: MIT
daemon_sources += files('advisor.c', 'apply.c', 'settings.c')
