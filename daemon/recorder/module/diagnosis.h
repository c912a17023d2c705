/* SPDX-License-Identifier: MIT */
/* What stops tracing on a machine, and the remedy. */
#ifndef RUBATO_MODULE_DIAGNOSIS_H
#define RUBATO_MODULE_DIAGNOSIS_H

#include "common/abi.h"
#include "consumer/base/error.h"
#include "daemon/recorder/module/system.h"

enum finding_status {
	FINDING_OK,
	FINDING_WARNING,
	FINDING_PROBLEM /* only if nothing can be recorded */
};

struct finding {
	const char *check;
	enum finding_status status;
	char text[1024];
	char remedy[512]; /* may be empty */
};

#define DIAGNOSIS_CHECKS 8

/* A cause comes before what follows from it. */
struct diagnosis {
	struct finding findings[DIAGNOSIS_CHECKS];
};

/*
 * `failure` is why the module could not be opened. If it was, that is NULL and `info` is set.
 * `no_ftrace` is the same for the other recorder.
 */
void diagnosis_make(struct diagnosis *diagnosis, const struct system *system,
		    const struct error *failure, const struct rubato_module_info *info,
		    const struct error *no_ftrace);

/* Rewrites a failure to open the module as the first problem of this machine. */
void diagnosis_explain(struct error *failure);

#endif
