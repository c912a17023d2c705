// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs the rules of triggers on an event, and pairs events into spans for them.
 *
 * The code is compiled twice. With `quick` it makes no call (see match.h): where a rule needs one,
 * it returns false, having changed nothing, and the other copy starts on that rule afresh. That
 * copy's result means nothing.
 */
#include <linux/hash.h>

#include "common/atrace.h"
#include "common/payload.h"
#include "kmod/core/defer.h"
#include "kmod/rules/marks.h"
#include "kmod/rules/trigger.h"

/* In the answer to a beginning's question, above the notes. */
#define NOT_SELECTED BIT_ULL(63)

/* Only a steady counter gets this far with `quick`. */
static __always_inline u64 span_clock(const struct rubato_rule *rule, bool quick)
{
	return quick || rule->triggers->steady ? rubato_native_read() : ktime_get_boot_fast_ns();
}

/* With `quick`, the result may be no verdict. */
static __always_inline const struct rubato_test *judge(const struct rubato_rule *rule,
						       const struct rubato_subject *subject,
						       const struct rubato_span_values *span,
						       bool quick)
{
	if (quick)
		return rubato_match_quickly(rule->first, subject, span, false);
	if (rubato_is_verdict(rule->first))
		return rule->first;
	return rubato_match(rule, subject, span) ? RUBATO_ACCEPT : RUBATO_REJECT;
}

static __always_inline u32 mix(u32 first, u64 second)
{
	return first + hash_64(second, 32);
}

static __always_inline u32 key_on_cpu(const struct rubato_test *field, const u8 *data)
{
	return mix(rubato_test_load(data + field->end, field->operand.size) & field->mask,
		   smp_processor_id());
}

static __always_inline bool part_of_key(const struct rubato_test *part,
					const struct rubato_subject *subject, u64 *value)
{
	if (part->end <= subject->size)
		*value = rubato_test_load(subject->data + part->end, part->operand.size);
	else if (!rubato_match_value(part, subject, value))
		return false;
	*value &= part->mask;
	return true;
}

/* Any form of key. Returns false if the event does not have it. */
static __always_inline bool find_key(const struct rubato_rule *rule,
				     const struct rubato_subject *subject, u32 *key)
{
	u64 first, second = 0;

	if (!part_of_key(&rule->key[0], subject, &first))
		return false;
	if (subject->hint) {
		second = (unsigned long)subject->hint->object;
		if (!second)
			return false;
	} else if (rule->key[1].operand.source != RUBATO_SOURCE_NONE &&
		   !part_of_key(&rule->key[1], subject, &second)) {
		return false;
	}
	*key = mix(first, second);
	return true;
}

static __always_inline bool add_notes(const struct rubato_rule *note,
				      const struct rubato_subject *subject, u32 *notes, bool quick)
{
	for (; note; note = note->next) {
		const struct rubato_test *verdict = judge(note, subject, NULL, quick);

		if (verdict == RUBATO_ACCEPT)
			*notes |= note->note;
		else if (verdict != RUBATO_REJECT)
			return false;
	}
	return true;
}

static noinline u64 ask_afresh(const struct rubato_rule *rule, const struct rubato_subject *subject)
{
	u32 notes = 0;

	if (rule->asks_selected) {
		const struct task_struct *task = rubato_subject_task(subject, rule,
								     rule->asks_other);

		if (!task || !rubato_task_selected(rule->trace, task))
			return NOT_SELECTED;
	}
	add_notes(rule->task_notes, subject, &notes, false);
	return notes;
}

static __always_inline bool ask(const struct rubato_rule *rule,
				const struct rubato_subject *subject, struct rubato_memo *memo,
				u64 *answer, bool quick)
{
	const struct task_struct *task = rubato_subject_task(subject, rule, rule->asks_other);
	u64 key = likely(task) ? rubato_memo_key_for(task, rule->digest) : 0;

	if (likely(task) && rubato_memo_recall(memo, key, answer))
		return true;
	if (!quick)
		*answer = rubato_memo_keep(memo, task, rule->digest, key,
					   ask_afresh(rule, subject));
	return !quick;
}

static __always_inline bool begin_span(const struct rubato_rule *rule,
				       const struct rubato_subject *subject,
				       struct rubato_span *span, u32 tag, bool quick)
{
	u32 notes = 0, old;

	if (rule->first != RUBATO_ACCEPT) {
		const struct rubato_test *verdict = judge(rule, subject, NULL, quick);

		if (verdict != RUBATO_ACCEPT)
			return verdict == RUBATO_REJECT;
	}
	if (rule->asks) {
		u64 answer;

		if (!ask(rule, subject, &span->memo, &answer, quick))
			return false;
		if (answer & NOT_SELECTED)
			return true;
		notes = answer;
	}
	if (!add_notes(rule->notes, subject, &notes, quick))
		return false;
	old = READ_ONCE(span->tag);
	if (unlikely(old)) {
		if (quick)
			return false;
		if (old != tag)
			atomic64_inc(&rule->triggers->evicted);
		WRITE_ONCE(span->tag, 0);
		smp_wmb(); /* Pairs with end_span(). */
	}
	WRITE_ONCE(span->notes, notes);
	WRITE_ONCE(span->begin, span_clock(rule, quick));
	/* Pairs with end_span(). */
	smp_store_release(&span->tag, tag);
	return true;
}

/* The short way spares a 64-bit CPU the registers of a wider product. */
static __always_inline u64 to_ns(const struct rubato_rule *rule, s64 elapsed)
{
	if (likely((u64)elapsed <= U32_MAX))
		return mul_u32_u32(elapsed, rule->triggers->mult) >> RUBATO_SPAN_SHIFT;
	return mul_u64_u32_shr(max_t(s64, elapsed, 0), rule->triggers->mult, RUBATO_SPAN_SHIFT);
}

static __always_inline bool end_span(const struct rubato_rule *rule,
				     const struct rubato_subject *subject, struct rubato_span *span,
				     u32 tag, bool quick)
{
	struct rubato_span_values values;
	u64 elapsed;

	smp_rmb(); /* After the tag. Pairs with the release in begin_span(). */
	elapsed = span_clock(rule, quick) - READ_ONCE(span->begin);
	if (likely(elapsed < rule->too_short))
		goto rejected;
	values.notes = READ_ONCE(span->notes);
	if (!values.notes && elapsed < rule->too_short_unnoted)
		goto rejected;
	if (quick && elapsed > U32_MAX)
		return false;
	values.duration_ns = to_ns(rule, elapsed);
	if (judge(rule, subject, &values, quick) == RUBATO_REJECT)
		goto rejected;
	if (quick)
		return false;

	/* Every open span is forgotten before this turns false again. */
	if (rubato_defer_is_held())
		return true;
	smp_rmb(); /* Pairs with begin_span(), and with the end of a suspend. */
	if (READ_ONCE(span->tag) != tag)
		return true;
	WRITE_ONCE(span->tag, 0);
	rubato_trigger_fire(rule->triggers, rule->trigger, rule->id, values.duration_ns);
	return true;

rejected:
	WRITE_ONCE(span->tag, 0);
	return true;
}

/* A beginning that cannot fire is kept too, or its end would close another thread's. */
static void pair_mark(const struct rubato_rule *rule, const struct rubato_subject *subject,
		      u32 text)
{
	bool begins = rule->action == RUBATO_ACTION_SPAN_BEGIN;
	struct rubato_span_values values;
	struct rubato_open_mark mark;

	if (begins) {
		u64 answer = ask_afresh(rule, subject);

		mark = (struct rubato_open_mark){
			.begin = span_clock(rule, false),
			.text = text,
			.notes = answer,
			.tid = current->pid,
			.may_fire = answer != NOT_SELECTED && rubato_match(rule, subject, NULL),
		};
		add_notes(rule->notes, subject, &mark.notes, false);
		if (!rubato_marks_begin(rule->marks, &mark))
			atomic64_inc(&rule->triggers->evicted);
		return;
	}
	if (!rubato_marks_end(rule->marks, text, current->pid, &mark) || !mark.may_fire ||
	    rule->action != RUBATO_ACTION_SPAN_END)
		return;
	values.duration_ns = to_ns(rule, span_clock(rule, false) - mark.begin);
	values.notes = mark.notes;
	if (rubato_match(rule, subject, &values))
		rubato_trigger_fire(rule->triggers, rule->trigger, rule->id, values.duration_ns);
}

static noinline void watch_mark(const struct rubato_rule *rule,
				const struct rubato_subject *subject)
{
	const u8 kind = rule->action == RUBATO_ACTION_SPAN_BEGIN ? RUBATO_MARK_BEGIN :
								   RUBATO_MARK_END;
	const struct rubato_mark *payload = (const void *)subject->data;
	struct atrace found;
	u64 text;

	if (payload->kind == kind && rubato_match_value(&rule->key[0], subject, &text))
		pair_mark(rule, subject, text);
	if (payload->kind != RUBATO_MARK_POINT || !subject->text ||
	    !atrace_parse(subject->text, strlen(subject->text), &found) ||
	    found.letter != (kind == RUBATO_MARK_BEGIN ? 'B' : 'E'))
		return;
	/* These nest, so all of a thread's have one key. Their names run to the text's end. */
	pair_mark(rule, &(struct rubato_subject){ &kind, sizeof(kind), found.name },
		  hash_32(current->pid, 32));
}

/* For a rule that has no table of spans. A note that no beginning has followed does nothing. */
static __always_inline bool apply_alone(const struct rubato_rule *rule,
					const struct rubato_subject *subject, bool quick)
{
	if (rule->action == RUBATO_ACTION_FIRE &&
	    judge(rule, subject, NULL, quick) == RUBATO_REJECT)
		return true;
	if (quick)
		return false;
	if (rule->action == RUBATO_ACTION_FIRE)
		rubato_trigger_fire(rule->triggers, rule->trigger, rule->id, 0);
	else if (rule->marks)
		watch_mark(rule, subject);
	return true;
}

static __always_inline bool apply(const struct rubato_rule *rule,
				  const struct rubato_subject *subject, bool quick)
{
	const struct rubato_test *verdict;
	struct rubato_span *span;
	u32 key, tag;

	if (likely(rule->key_end <= subject->size && !subject->hint))
		key = rubato_load_before(subject->data + rule->key_end, u32);
	else if (likely(rule->key_is_tid && !subject->hint))
		key = current->pid;
	else if (rule->key_is_on_cpu && rule->key->end <= subject->size && !subject->hint)
		key = key_on_cpu(rule->key, subject->data);
	else if (!rule->spans)
		return apply_alone(rule, subject, quick);
	else if (quick || !find_key(rule, subject, &key))
		return false;

	span = &rule->spans[key % RUBATO_SPANS];
	tag = key | 1;
	if (data_race(span->tag) != tag)
		return rule->action != RUBATO_ACTION_SPAN_BEGIN ||
		       begin_span(rule, subject, span, tag, quick);
	if (rule->action == RUBATO_ACTION_SPAN_END)
		return end_span(rule, subject, span, tag, quick);
	if (rule->flags & RUBATO_RULE_KEEP_EARLIER)
		return true;
	if (rule->action == RUBATO_ACTION_SPAN_BEGIN) {
		if (!quick && rule->cancels)
			WRITE_ONCE(span->tag, 0);
		return !quick && begin_span(rule, subject, span, tag, quick);
	}
	verdict = judge(rule, subject, NULL, quick);
	if (verdict != RUBATO_ACCEPT)
		return verdict == RUBATO_REJECT;
	WRITE_ONCE(span->tag, 0);
	return true;
}

void rubato_triggers_watch(const struct rubato_rule *rule, const struct rubato_subject *subject)
{
	for (; rule; rule = rule->next)
		apply(rule, subject, false);
}

static noinline void watch_from(const void *data, u32 size, const struct task_struct *other,
				const struct rubato_rule *rule)
{
	const struct rubato_subject subject = { data, size, .other = other };

	rubato_triggers_watch(rule, &subject);
}

void rubato_triggers_watch_payload(const void *data, u32 size, const struct task_struct *other,
				   const struct rubato_rule *rule)
{
	const struct rubato_subject subject = { data, size, .other = other };

	do {
		if (unlikely(!apply(rule, &subject, true)))
			return watch_from(data, size, other, rule);
	} while ((rule = rule->next));
}
