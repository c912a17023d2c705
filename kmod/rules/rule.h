/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_RULE_H
#define RUBATO_KMOD_RULE_H

#include "kmod/core/test.h"
#include "kmod/core/trace.h"

struct rubato_span;

#define RUBATO_RULE_STACKS \
	(RUBATO_RULE_KERNEL_STACK | RUBATO_RULE_USER_STACK | RUBATO_RULE_AT_ENTRY)

/* A checked rubato_add_rule. */
struct rubato_rule {
	struct rubato_rule *next;
	const struct rubato_test *first; /* or the verdict */
	struct rubato_trace *trace;
	u32 flags;
	u32 note; /* SPAN_NOTE: the bit that it sets */
	u16 id;
	u8 action;
	u8 trigger;
	u8 test_count;
	bool reads_strings;

	/* For the span actions. With a steady counter, the usual forms of key are noted here. */
	bool key_is_tid;
	bool key_is_on_cpu; /* a field, and the CPU */
	u32 key_end; /* if it is one field of 32 bits; else U32_MAX */
	struct rubato_triggers *triggers;
	struct rubato_span *spans; /* its trigger's table */
	struct rubato_marks *marks; /* in its place, if the event is a mark */
	u64 too_short; /* SPAN_END: a span of fewer counts cannot pass */
	u64 too_short_unnoted; /* the same if it has no notes */

	/* SPAN_BEGIN. All that it asks about its task is one question, with one memo. */
	bool cancels; /* it stands for a SPAN_CANCEL before it too */
	bool asks; /* there is such a question */
	bool asks_other; /* about that task of the event's */
	bool asks_selected;
	struct rubato_rule *task_notes;
	struct rubato_rule *notes; /* the rest */
	u64 digest; /* of that question; of a note, what it adds to one */

	struct rubato_test key[2];
	struct rubato_test selected; /* comes before `first` with RUBATO_RULE_SELECTED_ONLY */
	struct rubato_segment_shape segments[RUBATO_SEGMENTS_MAX];
	struct rubato_test tests[]; /* and then the globs */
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
