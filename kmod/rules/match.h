/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Runs a rule's tests on an event. In any context, with preemption off.
 *
 * Most values are at hand: a load or a memo gives them. Code that stops at the first value that is
 * not makes no call, and so saves no registers and keeps the subject in them.
 */
#ifndef RUBATO_KMOD_MATCH_H
#define RUBATO_KMOD_MATCH_H

#include "kmod/core/event.h"
#include "kmod/rules/rule.h"

/* An event before it is written. The payload is `data`, and then `text` if there is one. */
struct rubato_subject {
	const u8 *data;
	u32 size;
	const char *text; /* NUL-terminated */
	const struct task_struct *other;
	const struct rubato_span_hint *hint;
};

/* What the end of a span knows beside its event. */
struct rubato_span_values {
	u64 duration_ns;
	u32 notes;
};

void rubato_glob_init(struct rubato_glob *glob, const char *pattern);

/* A test's value; for a text with no glob, its hash. False if the event does not have it. */
bool rubato_match_value(const struct rubato_test *test, const struct rubato_subject *subject,
			u64 *value);
/* `span` is NULL unless this is a SPAN_END. */
bool rubato_match_from(const struct rubato_test *test, const struct rubato_subject *subject,
		       const struct rubato_span_values *span);

static inline bool rubato_match(const struct rubato_rule *rule,
				const struct rubato_subject *subject,
				const struct rubato_span_values *span)
{
	return rubato_match_from(rule->first, subject, span);
}

/* The task that a rule means, or NULL if the event has none. */
static __always_inline const struct task_struct *rubato_subject_task(
	const struct rubato_subject *subject, const struct rubato_rule *rule, bool other)
{
	if (other)
		return subject->other;
	if (subject->hint && subject->hint->waiter && rule->action >= RUBATO_ACTION_SPAN_NOTE)
		return subject->hint->waiter;
	return current;
}

static __always_inline const struct task_struct *rubato_match_whom(
	const struct rubato_test *test, const struct rubato_subject *subject)
{
	return rubato_subject_task(subject, test->rule, test->operand.flags & RUBATO_OPERAND_OTHER);
}

static rubato_speed_inline bool rubato_match_context(const struct rubato_test *test,
						     const struct rubato_subject *subject,
						     u64 *value)
{
	const struct task_struct *task = rubato_match_whom(test, subject);

	if (!task)
		return false;
	if (test->memos) {
		u64 key = rubato_memo_key(task);

		return rubato_memo_recall(rubato_memo_of(test->memos, task), key, value);
	}
	if (test->operand.source == RUBATO_SOURCE_PID)
		*value = task->tgid;
	else if (test->operand.source == RUBATO_SOURCE_TID)
		*value = task->pid;
	else if (test->operand.source == RUBATO_SOURCE_CPU)
		*value = smp_processor_id();
	else
		return false;
	return true;
}

/*
 * Returns the verdict, or the first test whose value is not at hand. `context` is a constant.
 * Without it, tasks and the CPU are not at hand, which spares registers.
 */
static __always_inline const struct rubato_test *rubato_match_quickly(
	const struct rubato_test *test, const struct rubato_subject *subject,
	const struct rubato_span_values *span, bool context)
{
	while (!rubato_is_verdict(test = rubato_test_fields(test, subject->data, subject->size))) {
		u64 value;

		if (span && test->operand.source == RUBATO_SOURCE_NOTES)
			value = span->notes;
		else if (span && test->operand.source == RUBATO_SOURCE_DURATION)
			value = span->duration_ns;
		else if (!context || !rubato_match_context(test, subject, &value))
			break;
		test = rubato_test_next(test, value);
	}
	return test;
}

#endif
