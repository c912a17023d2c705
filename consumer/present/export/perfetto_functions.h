/* SPDX-License-Identifier: MIT */
/* Calls of the kernel's functions, as slices on a track below their thread's. */
#ifndef RUBATO_EXPORT_PERFETTO_FUNCTIONS_H
#define RUBATO_EXPORT_PERFETTO_FUNCTIONS_H

#include "consumer/model/functions.h"
#include "consumer/present/export/perfetto_writer.h"

/* `tracks` starts zeroed, and notes those that have been named. Returns 0 or -ENOMEM. */
int perfetto_put_function(struct perfetto_writer *writer, struct map *tracks,
			  const struct function_call *call, u64 since);

#endif
