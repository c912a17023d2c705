// SPDX-License-Identifier: GPL-2.0-only
/* Runs the rules of triggers on an event, and pairs events into spans for them. */
#include <linux/hash.h>
#include <linux/slab.h>

#include "common/payload.h"
#include "kmod/core/defer.h"
#include "kmod/rules/marks.h"
#include "kmod/rules/trigger.h"

/*
 * An open span. Its two ends are ordered by whatever orders the events themselves, such as a
 * run queue's lock. Unrelated spans that share an entry can race; `tag` is stored last and
 * checked on both sides of reading, and at worst one of them is evicted uncounted.
 */
struct rubato_span {
	u32 tag; /* of its key; 0 if the entry is free */
	u32 notes;
	u64 begin;
};

#define TAG_OPEN (1U << 31)

static __always_inline u64 span_clock(const struct rubato_triggers *triggers)
{
	return likely(triggers->steady) ? rubato_native_read() : ktime_get_boot_fast_ns();
}

/* A key of up to 31 bits, such as a tid, has an entry of its own modulo the table's size. */
static __always_inline struct rubato_span *span_of(const struct rubato_rule *rule,
						   const struct rubato_subject *subject, u32 *tag)
{
	u64 first, second;

	if (!rubato_match_value(rule, &rule->key[0], subject, &first) ||
	    !rubato_match_value(rule, &rule->key[1], subject, &second))
		return NULL;
	if (subject->hint) {
		second = (unsigned long)subject->hint->object;
		if (!second)
			return NULL;
	}
	*tag = first;
	if (second || first >> 31)
		*tag = hash_64(first + hash_64(second, 32) * GOLDEN_RATIO_64, 32);
	*tag |= TAG_OPEN;
	return &rule->spans[*tag % RUBATO_SPANS];
}

static __always_inline void open_span(struct rubato_span *span, u32 tag, u32 notes, u64 now)
{
	WRITE_ONCE(span->begin, now);
	WRITE_ONCE(span->notes, notes);
	/* Pairs with the acquires in rubato_triggers_watch() and watch_plainly(). */
	smp_store_release(&span->tag, tag);
}

static __always_inline void begin_span(struct rubato_triggers *triggers,
				       const struct rubato_rule *rule, struct rubato_span *span,
				       u32 tag, u32 notes)
{
	u32 old = READ_ONCE(span->tag);

	if (unlikely(old)) {
		if (old == tag && (rule->flags & RUBATO_RULE_KEEP_EARLIER))
			return;
		if (old != tag)
			atomic64_inc(&triggers->evicted);
		WRITE_ONCE(span->tag, 0);
		smp_wmb(); /* Pairs with end_span(). */
	}
	open_span(span, tag, notes, span_clock(triggers));
}

static __always_inline void judge_span(struct rubato_triggers *triggers,
				       const struct rubato_rule *rule,
				       const struct rubato_subject *subject, u64 begin, u32 notes)
{
	struct rubato_span_values values = { .notes = notes };
	s64 elapsed = span_clock(triggers) - begin;

	values.duration_ns = mul_u64_u32_shr(max_t(s64, elapsed, 0), triggers->mult,
					     RUBATO_SPAN_SHIFT);
	if (unlikely(rubato_match(rule, subject, &values)))
		rubato_trigger_fire(triggers, rule->trigger, subject->id, values.duration_ns);
}

static __always_inline void end_span(struct rubato_triggers *triggers,
				     const struct rubato_rule *rule, struct rubato_span *span,
				     u32 tag, const struct rubato_subject *subject)
{
	u32 notes = READ_ONCE(span->notes);
	u64 begin = READ_ONCE(span->begin);

	/* Every open span is forgotten before this turns false again. */
	if (unlikely(rubato_defer_is_held()))
		return;
	smp_rmb(); /* Pairs with begin_span(), and with the end of a suspend. */
	if (READ_ONCE(span->tag) != tag)
		return;
	WRITE_ONCE(span->tag, 0);
	judge_span(triggers, rule, subject, begin, notes);
}

/* A beginning that cannot fire is kept too, or its end would close another thread's. */
static noinline void watch_mark(const struct rubato_rule *rule,
				const struct rubato_subject *subject, u32 notes)
{
	const struct rubato_mark *payload = (const void *)subject->data;
	struct rubato_triggers *triggers = subject->trace->triggers;
	bool begins = rule->action == RUBATO_ACTION_SPAN_BEGIN;
	struct rubato_open_mark mark;
	u64 text;

	if (payload->kind != (begins ? RUBATO_MARK_BEGIN : RUBATO_MARK_END) ||
	    !rubato_match_value(rule, &rule->key[0], subject, &text))
		return;
	if (begins) {
		mark = (struct rubato_open_mark){
			.begin = span_clock(triggers),
			.text = text,
			.notes = notes,
			.tid = current->pid,
			.may_fire = rubato_match(rule, subject, NULL),
		};
		if (!rubato_marks_begin(rule->marks, &mark))
			atomic64_inc(&triggers->evicted);
	} else if (rubato_marks_end(rule->marks, text, current->pid, &mark) && mark.may_fire &&
		   rule->action == RUBATO_ACTION_SPAN_END) {
		judge_span(triggers, rule, subject, mark.begin, mark.notes);
	}
}

void rubato_triggers_watch(const struct rubato_rule *rule, const struct rubato_subject *subject)
{
	struct rubato_triggers *triggers = subject->trace->triggers;
	u32 notes = 0;

	for (; rule; rule = rule->next) {
		struct rubato_span *span;
		u32 tag;

		if (unlikely(!rule->spans)) {
			if (rule->marks) {
				watch_mark(rule, subject, notes);
				notes = 0;
			} else if (!rubato_match(rule, subject, NULL)) {
				continue;
			} else if (rule->action == RUBATO_ACTION_FIRE) {
				rubato_trigger_fire(triggers, rule->trigger, subject->id, 0);
			} else {
				notes |= BIT(rule->bit);
			}
			continue;
		}

		span = span_of(rule, subject, &tag);
		if (rule->action == RUBATO_ACTION_SPAN_BEGIN) {
			if (likely(span) && rubato_match(rule, subject, NULL))
				begin_span(triggers, rule, span, tag, notes);
			notes = 0;
		} else if (!span || smp_load_acquire(&span->tag) != tag) {
			continue;
		} else if (rule->action == RUBATO_ACTION_SPAN_END) {
			end_span(triggers, rule, span, tag, subject);
		} else if (rubato_match(rule, subject, NULL)) {
			WRITE_ONCE(span->tag, 0);
		}
	}
}

static noinline void watch_from(const struct rubato_event *event, const void *data, u32 size,
				const struct task_struct *other, const struct rubato_rule *rule)
{
	const struct rubato_subject subject = { data, size, event->id, NULL, other, event->trace };

	rubato_triggers_watch(rule, &subject);
}

/*
 * What a rule nearly always comes to, for a span whose key is a small integer: it begins in a free
 * entry, is not open, or ends too soon to matter. Returns false, having changed nothing, otherwise.
 */
static __always_inline bool watch_plainly(const struct rubato_rule *rule, const u8 *data)
{
	struct rubato_span *span;
	u32 tag, old;

	__builtin_memcpy(&tag, data + rule->key[0].offset, sizeof(tag));
	if (unlikely(tag & TAG_OPEN))
		return false;
	span = &rule->spans[tag % RUBATO_SPANS];
	tag |= TAG_OPEN;
	old = smp_load_acquire(&span->tag);

	if (rule->action == RUBATO_ACTION_SPAN_BEGIN) {
		if (old)
			return old == tag && (rule->flags & RUBATO_RULE_KEEP_EARLIER);
		if (unlikely(rule->step_count))
			return false;
		open_span(span, tag, 0, rubato_native_read());
	} else if (old == tag) {
		if (unlikely(rubato_native_read() - READ_ONCE(span->begin) >= rule->too_short))
			return false;
		WRITE_ONCE(span->tag, 0);
	}
	return true;
}

void rubato_event_watch(const struct rubato_event *event, const void *data, u32 size,
			const struct task_struct *other)
{
	const struct rubato_rule *rule = event->watch;

	do {
		if (unlikely(size < rule->plain_span || !watch_plainly(rule, data)))
			return watch_from(event, data, size, other, rule);
	} while ((rule = rule->next));
}

/* If the rule starts by rejecting short spans: the counts that one needs to get past that. */
static u64 shortest_to_pass(const struct rubato_triggers *triggers, const struct rubato_rule *rule)
{
	const struct rubato_step *step = rule->steps;
	bool zero_passes;
	u64 ns;

	if (!rule->step_count || step->operand.source != RUBATO_SOURCE_DURATION || ~step->mask)
		return 0;
	zero_passes = rubato_match_range(step, 0);
	if ((zero_passes ? step->if_true : step->if_false) != RUBATO_STEP_REJECT)
		return 0;
	ns = zero_passes ? step->low + step->span : step->low;
	return div_u64(min(ns, U64_MAX >> RUBATO_SPAN_SHIFT) << RUBATO_SPAN_SHIFT, triggers->mult);
}

static int prepare_marks(struct rubato_triggers *triggers, struct rubato_rule *rule)
{
	struct rubato_marks **marks = &triggers->marks[rule->trigger];

	if (!*marks) /* Pairs with rubato_triggers_forget(). */
		smp_store_release(marks, kvzalloc(sizeof(**marks), GFP_KERNEL));
	rule->marks = *marks;
	return *marks ? 0 : -ENOMEM;
}

int rubato_trigger_prepare(struct rubato_trace *trace, struct rubato_rule *rule, u32 id)
{
	const struct rubato_operand *key = rule->key;
	struct rubato_span **spans;
	int error = rubato_triggers_allocate(trace);

	rule->plain_span = RUBATO_NEVER_PLAIN;
	if (error || rule->action < RUBATO_ACTION_SPAN_BEGIN)
		return error;
	if (id == RUBATO_ID_MARK)
		return prepare_marks(trace->triggers, rule);
	if (trace->triggers->steady && key[0].size == sizeof(u32) &&
	    key[1].source == RUBATO_SOURCE_NONE)
		rule->plain_span = rubato_match_plain_size(key);
	rule->too_short = shortest_to_pass(trace->triggers, rule);
	spans = &trace->triggers->spans[rule->trigger];
	if (!*spans)
		smp_store_release(spans, kvcalloc(RUBATO_SPANS, sizeof(**spans), GFP_KERNEL));
	rule->spans = *spans;
	return *spans ? 0 : -ENOMEM;
}

void rubato_triggers_forget(struct rubato_trace *trace)
{
	/* Pairs with rubato_triggers_allocate(). */
	struct rubato_triggers *triggers = smp_load_acquire(&trace->triggers);

	for (int i = 0; triggers && i < RUBATO_TRIGGERS_MAX; i++) {
		struct rubato_span *spans = READ_ONCE(triggers->spans[i]);
		struct rubato_marks *marks = READ_ONCE(triggers->marks[i]);

		if (marks)
			rubato_marks_forget(marks);
		/* Only the tags: a span that begins meanwhile must not be left without its time. */
		for (int at = 0; spans && at < RUBATO_SPANS; at++)
			WRITE_ONCE(spans[at].tag, 0);
	}
}
