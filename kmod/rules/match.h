/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs a rule's steps on an event. In any context, with preemption off. */
#ifndef RUBATO_KMOD_MATCH_H
#define RUBATO_KMOD_MATCH_H

#include "kmod/core/event.h"
#include "kmod/rules/rule.h"

/* An event before it is written. The payload is `data`, and then `text` if there is one. */
struct rubato_subject {
	const u8 *data;
	u32 size;
	u32 id;
	const char *text; /* NUL-terminated */
	const struct task_struct *other;
	struct rubato_trace *trace;
	const struct rubato_span_hint *hint;
};

/* What the end of a span knows beside its event. */
struct rubato_span_values {
	u64 duration_ns;
	u32 notes;
};

/* An integer's value, or a hash of a text. Returns false if the event does not have it. */
bool rubato_match_value(const struct rubato_rule *rule, const struct rubato_operand *operand,
			const struct rubato_subject *subject, u64 *value);
bool rubato_match_step(const struct rubato_rule *rule, const struct rubato_step *step,
		       const struct rubato_subject *subject);

static __always_inline u64 rubato_match_load(const u8 *at, const struct rubato_operand *operand)
{
	const union {
		u8 u8;
		u16 u16;
		u32 u32;
		u64 u64;
	} __packed *field = (const void *)at;
	bool is_signed = operand->flags & RUBATO_OPERAND_SIGNED;

	if (operand->size == sizeof(u32))
		return is_signed ? (u64)(s32)field->u32 : field->u32;
	if (operand->size == sizeof(u64))
		return field->u64;
	if (operand->size == sizeof(u16))
		return is_signed ? (u64)(s16)field->u16 : field->u16;
	return is_signed ? (u64)(s8)field->u8 : field->u8;
}

/* Most operands are integers before the first string, and get by without a call. */
static __always_inline u32 rubato_match_plain_size(const struct rubato_operand *operand)
{
	if (operand->source != RUBATO_SOURCE_FIELD || operand->segment)
		return RUBATO_NEVER_PLAIN;
	return operand->offset + operand->size;
}

static __always_inline bool rubato_match_range(const struct rubato_step *step, u64 value)
{
	return (value & step->mask) - step->low <= step->span;
}

/* For a payload of at least the rule's plain_steps. */
static __always_inline bool rubato_match_plain(const struct rubato_rule *rule, const u8 *data)
{
	unsigned int next = rule->step_count ? 0 : RUBATO_STEP_ACCEPT;

	while (next < RUBATO_STEP_REJECT) {
		const struct rubato_step *step = &rule->steps[next];
		u64 value = rubato_match_load(data + step->operand.offset, &step->operand);

		next = rubato_match_range(step, value) ? step->if_true : step->if_false;
	}
	return next == RUBATO_STEP_ACCEPT;
}

/* Each trigger's path has its own copy, but a build for size has one in each file. */
#ifdef __OPTIMIZE_SIZE__
#define RUBATO_MATCH_INLINING noinline __maybe_unused
#else
#define RUBATO_MATCH_INLINING __always_inline
#endif

/* `span` is NULL unless this is a SPAN_END. */
static RUBATO_MATCH_INLINING bool rubato_match(const struct rubato_rule *rule,
					       const struct rubato_subject *subject,
					       const struct rubato_span_values *span)
{
	unsigned int next = rule->step_count ? 0 : RUBATO_STEP_ACCEPT;

	while (next < RUBATO_STEP_REJECT) {
		const struct rubato_step *step = &rule->steps[next];
		const struct rubato_operand *operand = &step->operand;
		bool passes;

		if (span && operand->source == RUBATO_SOURCE_DURATION)
			passes = rubato_match_range(step, span->duration_ns);
		else if (span && operand->source == RUBATO_SOURCE_NOTES)
			passes = rubato_match_range(step, span->notes);
		else if (likely(rubato_match_plain_size(operand) <= subject->size))
			passes = rubato_match_range(
				step, rubato_match_load(subject->data + operand->offset, operand));
		else
			passes = rubato_match_step(rule, step, subject);
		next = passes ? step->if_true : step->if_false;
	}
	return next == RUBATO_STEP_ACCEPT;
}

#endif
