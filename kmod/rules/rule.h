/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_RULE_H
#define RUBATO_KMOD_RULE_H

#include "common/rules.h"
#include "kmod/core/trace.h"

struct rubato_span;

#define RUBATO_RULE_STACKS \
	(RUBATO_RULE_KERNEL_STACK | RUBATO_RULE_USER_STACK | RUBATO_RULE_AT_ENTRY)

#define RUBATO_NEVER_PLAIN U32_MAX

/* A checked rubato_add_rule. */
struct rubato_rule {
	struct rubato_rule *next;
	struct rubato_span *spans; /* its trigger's table, for the span actions */
	struct rubato_marks *marks; /* in its place, if the event is a mark */
	u64 too_short; /* SPAN_END: a span of fewer counts cannot pass */
	/* The least payload in which the steps' operands, or the span's key, are plain loads. */
	u32 plain_steps;
	u32 plain_span;
	u32 flags;
	u8 action;
	u8 trigger;
	u8 bit;
	u8 step_count;
	bool reads_strings;
	struct rubato_operand key[2];
	struct rubato_segment_shape segments[RUBATO_SEGMENTS_MAX];
	const char *globs; /* after the steps */
	struct rubato_step steps[];
};

/* The rules of one event id. */
struct rubato_rules {
	struct rubato_rule *filter;
	struct rubato_rule *watch; /* a list */
};

/* With trace->lock held, or by the trace's last user. */
int rubato_rule_add(struct rubato_trace *trace, const struct rubato_add_rule *request);
void rubato_rules_free(struct rubato_trace *trace);

#endif
