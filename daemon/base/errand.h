/* SPDX-License-Identifier: MIT */
/*
 * Work on another user's files, any call of which may never return. Another thread does it, and the
 * caller gives up on one that hangs. So an errand may use nothing but what it owns.
 */
#ifndef RUBATO_BASE_ERRAND_H
#define RUBATO_BASE_ERRAND_H

#include "common/types.h"

struct errand {
	void (*run)(struct errand *errand);
	void (*discard)(struct errand *errand); /* frees it, whether it ran or not */
	u64 subject; /* while one hangs, others with this subject are refused */
};

/* Subjects are devices, or else these. */
#define ERRAND_PROCESS(pid) (1ULL << 63 | (u32)(pid))

/* Returns false if it hung or was refused. It is then no longer the caller's, and gets discarded. */
bool errand_run(struct errand *errand);

#endif
