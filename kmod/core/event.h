/* SPDX-License-Identifier: GPL-2.0-only */
/* How probes write events. */
#ifndef RUBATO_KMOD_EVENT_H
#define RUBATO_KMOD_EVENT_H

#include "kmod/rules/match.h"

/* A record: a fixed part, and then perhaps a string, which gets its NUL on the way. */
struct rubato_record {
	u32 id;
	u32 size;
	const void *data;
	const char *text;
	u32 text_length;
};

/*
 * Writes the first record, with the others attached, into this CPU's `ring`. Preemption must be
 * off. For `other` and `switches` see struct rubato_claim. Returns false if it was lost.
 */
bool rubato_records_write(struct rubato_cpu_ring *ring, const struct rubato_record *records,
			  unsigned int count, const struct task_struct *other, bool switches);

/* Once the id has all its rules. */
void rubato_event_init(struct rubato_event *event, struct rubato_trace *trace, u32 id);

/*
 * These apply the event's rules, and write it on this CPU if the trace is running there. They run
 * in any context, the last with preemption off. It takes attached records, and `regs` for a stack
 * to start from, and returns whether the event was written.
 */
void rubato_event_write(const struct rubato_event *event, const void *data, u32 size,
			const struct task_struct *other, bool switches);
void rubato_event_write_text(const struct rubato_event *event, const void *data, u32 size,
			     const char *text, u32 text_max);
bool rubato_event_submit(const struct rubato_event *event, const struct rubato_record *records,
			 unsigned int count, struct pt_regs *regs);

/*
 * For an event that the inline path has written, and that has `watch` rules. It reads the
 * payload in the ring, which only a whole lap of interrupts could change meanwhile.
 */
void rubato_event_watch(const struct rubato_event *event, const void *data, u32 size,
			const struct task_struct *other);

/* True if there is no point in building the payload. */
static __always_inline bool rubato_event_ignores_task(const struct rubato_event *event)
{
	return event->selected_only && !rubato_task_selected(event->trace, current);
}

/* The inline path of a probe, with preemption off. If it fails, rubato_event_write() is next. */
static __always_inline bool rubato_event_reserve(struct rubato_cpu_ring *__percpu *direct,
						 const struct rubato_claim *claim,
						 struct rubato_ring **ring,
						 struct rubato_slot *slot)
{
	struct rubato_cpu_ring *here = __this_cpu_read(*direct);

	*ring = &here->ring;
	return likely(here && rubato_ring_reserve_fast(*ring, claim, slot, true));
}

/*
 * Writes an event whose payload is a `struct type`, given by designated initializers. These are
 * expanded once for each path, so that the fast one stores them straight into the ring.
 */
#define rubato_event_emit(event, other_task, does_switch, type, ...)                              \
	do {                                                                                      \
		const struct rubato_event *event_ = (event);                                      \
		const struct rubato_claim claim_ = { event_->id, sizeof(struct type), other_task, \
						     does_switch };                               \
		struct rubato_slot slot_;                                                         \
		struct rubato_ring *ring_;                                                        \
                                                                                                  \
		preempt_disable_notrace();                                                        \
		if (rubato_event_reserve(event_->direct, &claim_, &ring_, &slot_)) {              \
			*(struct type *)slot_.payload = (struct type){ __VA_ARGS__ };             \
			rubato_ring_commit(ring_, &slot_);                                        \
			if (unlikely(event_->watch))                                              \
				rubato_event_watch(event_, slot_.payload, claim_.size,            \
						   claim_.other);                                 \
		} else {                                                                          \
			rubato_event_write(event_, &(struct type){ __VA_ARGS__ }, claim_.size,    \
					   claim_.other, claim_.switches);                        \
		}                                                                                 \
		preempt_enable_notrace();                                                         \
	} while (0)

#endif
