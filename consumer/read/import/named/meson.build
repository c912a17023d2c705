# SPDX-License-Identifier: MIT
import_sources += files('groups.c', 'lessons.c', 'named.c', 'types.c')
