# SPDX-License-Identifier: MIT
daemon_sources += files('gauge.c', 'sampler.c')
