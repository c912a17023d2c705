/* SPDX-License-Identifier: MIT */
/* Follows tasks, interrupts and syscalls, and fills their lanes of a timeline. */
#ifndef RUBATO_PAGE_ACTIVITY_H
#define RUBATO_PAGE_ACTIVITY_H

#include "consumer/present/export/names.h"
#include "consumer/present/page/timeline.h"

enum activity_kind {
	ACTIVITY_NONE,
	ACTIVITY_SWITCH,
	ACTIVITY_WAKE,
	ACTIVITY_IRQ,
	ACTIVITY_VECTOR,
	ACTIVITY_SOFTIRQ,
	ACTIVITY_IRQ_END,
	ACTIVITY_SOFTIRQ_END,
	ACTIVITY_CALL,
	ACTIVITY_RETURN
};

/* What the events of one class mean, and where their fields are. */
struct activity {
	enum activity_kind kind;
	int fields[3];
	const char *call;
	u32 label; /* of a vector */
};

struct activity activity_of(struct timeline *timeline, const struct schema_class *class);
/* Takes every event of a CPU's ring, in order. */
void activity_follow(struct timeline *timeline, const struct activity *activity,
		     const struct rubato_item *event);
/* Nothing is known of the CPU between these times. */
void activity_break(struct timeline *timeline, u32 cpu, u64 start, u64 end);
void activity_finish(struct timeline *timeline);

#endif
