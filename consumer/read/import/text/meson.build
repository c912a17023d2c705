# SPDX-License-Identifier: MIT
import_sources += files('columns.c', 'events.c', 'form.c', 'forms.c', 'input.c', 'pairs.c', 'text.c')
import_needs += zlib_dep
