# SPDX-License-Identifier: MIT
import_sources += files('lttng.c')
if babeltrace_dep.found()
  import_sources += files(
    'channel.c',
    'dump.c',
    'library.c',
    'mend.c',
    'merge.c',
    'metadata.c',
    'names.c',
    'plan.c',
    'stream.c',
    'survey.c',
  )
  import_needs += babeltrace_dep
endif
