/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_TRIGGER_H
#define RUBATO_KMOD_TRIGGER_H

#include <linux/poll.h>

#include "kmod/rules/match.h"

/*
 * An open span. Its two ends are ordered by whatever orders the events themselves, such as a
 * run queue's lock. Unrelated spans that share an entry can race; `tag` is stored last and
 * checked on both sides of reading, and at worst one of them is evicted uncounted.
 */
struct rubato_span {
	u32 tag; /* its key with bit 0 set, which the entry's place tells anyway; 0 if it is free */
	u32 notes;
	u64 begin;
	struct rubato_memo memo; /* for the last beginning that came here, open or not */
};

struct rubato_triggers {
	struct rubato_trace *trace;
	bool steady; /* spans are timed by the counter, which is cheaper than the clock */
	u32 mult; /* their counts, times this and shifted by RUBATO_SPAN_SHIFT, are ns */

	atomic_t state;
	u64 not_before; /* these two are written only while not ARMED */
	u32 keep;
	struct rubato_trigger_status last;
	atomic64_t held_off;
	atomic64_t evicted;

	struct irq_work wake;
	struct notifier_block oops; /* has its function only while registered */
	struct rubato_span *spans[RUBATO_TRIGGERS_MAX];
	struct rubato_marks *marks[RUBATO_TRIGGERS_MAX];
};

#define RUBATO_SPAN_SHIFT 20

#ifdef RUBATO_HAS_TRIGGERS
/* With trace->lock held, or by the trace's last user. Wait between stopping and freeing. */
int rubato_triggers_allocate(struct rubato_trace *trace);
int rubato_trigger_prepare(struct rubato_trace *trace, struct rubato_rule *rule,
			   struct rubato_rule **earlier);
int rubato_trigger_arm(struct rubato_trace *trace, const struct rubato_arm *arm);
int rubato_trigger_request(struct rubato_trace *trace, const struct rubato_fire *fire);
int rubato_trigger_status(struct rubato_trace *trace, struct rubato_trigger_status *status);
void rubato_triggers_stop(struct rubato_trace *trace);
void rubato_triggers_free(struct rubato_trace *trace);

__poll_t rubato_triggers_poll(struct rubato_trace *trace);
/* After a pause or a suspend, which would count towards the open spans. In any context. */
void rubato_triggers_forget(struct rubato_trace *trace);
/* Makes whoever polls look again. With preemption off. */
void rubato_triggers_wake(struct rubato_trace *trace);

/* Runs an event's list of trigger and span rules, with preemption off. */
void rubato_triggers_watch(const struct rubato_rule *rule, const struct rubato_subject *subject);
/* With preemption off. `id` is the event's, and `duration_ns` 0 unless it ends a span. */
void rubato_trigger_fire(struct rubato_triggers *triggers, u8 trigger, u32 id, u64 duration_ns);
#else
#define rubato_trigger_prepare(trace, rule, earlier) (-ENOPKG)
#define rubato_trigger_arm(trace, arm) (-ENOPKG)
#define rubato_trigger_request(trace, fire) (-ENOPKG)
#define rubato_trigger_status(trace, status) (-ENOPKG)
#define rubato_triggers_stop(trace) ((void)0)
#define rubato_triggers_free(trace) ((void)0)
#define rubato_triggers_poll NULL
#define rubato_triggers_forget(trace) ((void)0)
#define rubato_triggers_wake(trace) ((void)0)
#define rubato_triggers_watch(rule, subject) ((void)0)
#endif

#endif
