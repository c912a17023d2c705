/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef RUBATO_COMMON_OWN_TASK_H
#define RUBATO_COMMON_OWN_TASK_H

#include "common/types.h"

/* Whether it is the name of one of Rubato's programs, or of one of their threads. */
static inline bool rubato_is_own_task(const char *comm)
{
	return !strcmp(comm, "rubato") || !strcmp(comm, "rubatod") ||
	       !strncmp(comm, "rubato-", strlen("rubato-"));
}

#endif
