/* SPDX-License-Identifier: MIT */
/* What is asked of a report. */
#ifndef RUBATO_REPORT_REQUEST_H
#define RUBATO_REPORT_REQUEST_H

#include "consumer/read/item/selection.h"

/* Each is the file of that name in views/, which defines view_NAME. */
#define REPORT_VIEWS(X) \
	X(cpu)          \
	X(wakeup)       \
	X(offcpu)       \
	X(processes)    \
	X(syscalls)     \
	X(files)        \
	X(irq)          \
	X(block)        \
	X(locks)        \
	X(memory)       \
	X(net)          \
	X(frequency)    \
	X(idle)         \
	X(power)        \
	X(frames)       \
	X(energy)       \
	X(profile)      \
	X(counters)     \
	X(marks)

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
	size_t rows; /* the most to keep of each table, or 0 for all */
	unsigned int uncut_views; /* these keep all of their rows in any case */
	size_t findings; /* the most to give; with 0 none are looked for */
	u64 threshold_ns; /* the shortest stall that is a finding, or 0 for the default */
	const char *frames; /* a glob for the marks that are frames, or NULL */
	u64 frame_ns; /* a longer frame is late; or 0 to go by their usual pace */
	const struct expr *around; /* or NULL; condition_check() has passed it */
	const struct report_clock *clock; /* or NULL */
	/* Both optional. */
	void (*on_damage)(void *context, const char *damage);
	void (*on_progress)(void *context, u64 done, u64 all);
	void *context;
};

#endif
