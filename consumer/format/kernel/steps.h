/* SPDX-License-Identifier: MIT */
/* Following a recipe. The record is at least as long as the recipe's reach. */
#ifndef RUBATO_KERNEL_STEPS_H
#define RUBATO_KERNEL_STEPS_H

#include "common/payload.h"
#include "consumer/format/kernel/page.h"
#include "consumer/format/kernel/recipe.h"

/* A payload that is being made, and what is attached to it. */
struct draft {
	u32 size;
	u32 path_count;
	struct rubato_unread_path_record paths[RUBATO_SYSCALL_PATHS];
	u8 payload[RUBATO_BRIDGE_PAYLOAD_MAX + sizeof(u64)];
};

static __always_inline u64 step_integer(const struct step *step, const u8 *record)
{
	int spare = 64 - 8 * step->size;
	u64 value;

	memcpy(&value, record + step->offset, sizeof(value));
	value <<= spare;
	return step->kind == STEP_SIGNED ? (u64)((s64)value >> spare) : value >> spare;
}

/* The bytes of a text or an array, cut to the record's end. */
const u8 *step_bytes(const struct step *step, const struct kernel_record *record, u32 *size);

/* What the CPU was doing when it wrote the record. A higher one can interrupt a lower one. */
static inline enum rubato_waker_context record_context(const struct kernel_record *record)
{
	const u8 in_hardirq = 0x08, in_softirq = 0x10, in_nmi = 0x40;
	u8 flags = ((const struct kernel_common *)record->data)->flags;

	if (flags & in_nmi)
		return RUBATO_WAKER_NMI;
	if (flags & in_hardirq)
		return RUBATO_WAKER_HARDIRQ;
	return flags & in_softirq ? RUBATO_WAKER_SOFTIRQ : RUBATO_WAKER_TASK;
}

/* It may write up to seven bytes more than the recipe's moved_size. */
static __always_inline void steps_move(const struct recipe *recipe, const u8 *record, u8 *payload)
{
	const struct move *move = recipe->moves, *end = move + recipe->move_count;

	for (; move < end; move++)
		memcpy(payload + move->to, record + move->from, sizeof(u64));
}

/* Returns false if the payload would be too large. */
bool steps_follow(const struct recipe *recipe, const struct kernel_record *record,
		  struct draft *draft);

#endif
