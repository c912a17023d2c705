# SPDX-License-Identifier: MIT
reader_sources += files('open.c', 'parts.c', 'series.c')
