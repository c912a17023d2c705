/* SPDX-License-Identifier: MIT */
/* Making a report of a trace. */
#ifndef RUBATO_ANALYSIS_MAKE_H
#define RUBATO_ANALYSIS_MAKE_H

#include "consumer/analysis/report/report.h"
#include "consumer/base/text/outbuf.h"
#include "consumer/read/item/selection.h"

/* clang-format off */
#define REPORT_VIEWS(X) \
	X(cpu) X(wakeup) X(offcpu) X(syscalls) X(files) X(irq) X(block) X(frequency) X(idle) \
	X(power) X(profile) X(marks)
/* clang-format on */

#define VIEW_ID(name) VIEW_##name,
enum view_id {
	REPORT_VIEWS(VIEW_ID) VIEWS
};

#define ALL_VIEWS ((1U << VIEWS) - 1)

struct report_request {
	const struct rubato_trace *trace;
	const struct rubato_selection *selection;
	const char *const *paths; /* of the trace, as they go into a command */
	size_t path_count;
	unsigned int views; /* a bit for each enum view_id */
	size_t findings; /* the most to give; with 0 none are looked for */
	u64 threshold_ns; /* the shortest stall that is a finding, or 0 for the default */
	const struct expr *around; /* or NULL; condition_check() has passed it */
	/* Both optional. */
	void (*on_damage)(void *context, const char *damage);
	void (*on_progress)(void *context, u64 done, u64 all);
	void *context;
};

int report_make(const struct report_request *request, struct report **report);

/*
 * Adds the view "baseline" to a report of all views, and makes the largest changes since `old`
 * its findings, at most so many. It then keeps only the other views that are wanted.
 */
int report_compare(struct report *report, const struct report *old, size_t findings,
		   unsigned int views);

#endif
