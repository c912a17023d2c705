/* SPDX-License-Identifier: GPL-2.0-only */
/* How probes write events. */
#ifndef RUBATO_KMOD_EVENT_H
#define RUBATO_KMOD_EVENT_H

#include "kmod/core/bytes.h"
#include "kmod/core/memo.h"
#include "kmod/core/ring.h"
#include "kmod/core/test.h"

/* What a probe knows of a span that its event begins or ends, beyond the fields. For triggers. */
struct rubato_span_hint {
	const void *object; /* in place of the second key; NULL if the event is of no span */
	const struct task_struct *waiter; /* or NULL for the current task */
};

/* A record: a fixed part, and then perhaps a string, which gets its NUL on the way. */
struct rubato_record {
	u32 id;
	u32 size;
	const void *data;
	const char *text;
	u32 text_length;
	const struct rubato_span_hint *hint; /* or NULL; it is not written */
};

/*
 * Writes the first record, with the others attached, into this CPU's `ring`. Preemption must be
 * off. For `other` and `switches` see struct rubato_claim. Returns false if it was lost.
 */
bool rubato_records_write(struct rubato_cpu_ring *ring, const struct rubato_record *records,
			  unsigned int count, const struct task_struct *other, bool switches);

static __always_inline u32 rubato_record_size(const struct rubato_record *record)
{
	return record->size + (record->text ? record->text_length + 1 : 0);
}

static __always_inline u8 *rubato_record_put_payload(u8 *at, const struct rubato_record *record)
{
	at = rubato_copy_bytes(at, record->data, record->size);
	if (record->text) {
		at = rubato_copy_bytes(at, (const u8 *)record->text, record->text_length);
		*at++ = '\0';
	}
	return at;
}

static __always_inline bool rubato_records_write_inline(struct rubato_cpu_ring *ring,
							const struct rubato_record *records,
							unsigned int count,
							const struct task_struct *other,
							bool switches)
{
	struct rubato_claim claim = { records->id, rubato_record_size(records), other, switches };
	struct rubato_slot slot;
	unsigned int i;
	u8 *at;

	for (i = 1; i < count; i++)
		claim.size += RUBATO_SHORT_HEADER + rubato_record_size(&records[i]);
	if (!rubato_ring_reserve(&ring->ring, &claim, &slot))
		return false;

	at = rubato_record_put_payload(slot.payload, records);
	for (i = 1; i < count; i++)
		at = rubato_record_put_payload(
			rubato_record_put_short(at, records[i].id, slot.counter), &records[i]);
	rubato_ring_commit(&ring->ring, &slot);
	return true;
}

/* rubato_event_write() for a payload that ends in a string. */
void rubato_event_write_text(const struct rubato_event *event, const void *data, u32 size,
			     const char *text, u32 text_max);

/*
 * The functions declared from here on are in rules/, or in no_rules.c if that is left out. The
 * linker chooses, because a call through the table of parts would add to every filtered event.
 */

/* Once the id has all its rules. */
void rubato_event_init(struct rubato_event *event, struct rubato_trace *trace, u32 id);

/*
 * These apply the event's rules, and write it on this CPU if the trace is running there. They run
 * in any context, with preemption off. The first is the faster. The second takes attached records,
 * and `regs` for a stack to start from, and returns whether the event was written.
 */
void rubato_event_offer(const struct rubato_event *event, const void *data, u32 size,
			const struct task_struct *other, bool switches);
bool rubato_event_submit(const struct rubato_event *event, const struct rubato_record *records,
			 unsigned int count, struct pt_regs *regs);

/* The first, where preemption may be on. */
static __always_inline void rubato_event_write(const struct rubato_event *event, const void *data,
					       u32 size, const struct task_struct *other,
					       bool switches)
{
	preempt_disable_notrace();
	rubato_event_offer(event, data, size, other, switches);
	preempt_enable_notrace();
}

/* The second, for an event that names another task. Only rules/ has it, for its own events. */
void rubato_event_submit_about(const struct rubato_event *event,
			       const struct rubato_record *records, unsigned int count,
			       const struct task_struct *other);

/* Only a module with triggers has it. */
void rubato_triggers_watch_payload(const void *data, u32 size, const struct task_struct *other,
				   const struct rubato_rule *rule);

/*
 * For an event that the inline path has written, and that has `watch` rules. It reads the
 * payload in the ring, which only a whole lap of interrupts could change meanwhile.
 */
static __always_inline void rubato_event_watch(const struct rubato_event *event, const void *data,
					       u32 size, const struct task_struct *other)
{
#ifdef RUBATO_HAS_TRIGGERS
	rubato_triggers_watch_payload(data, size, other, event->watch);
#endif
}

/* Runs a filter from this test on, for an event that names no other task. */
bool rubato_event_passes_from(const struct rubato_test *test, const void *data, u32 size);

/* For a probe that writes by itself: whether the payload passes the filter, the selection apart. */
static __always_inline bool rubato_event_passes(const struct rubato_event *event, const void *data,
						u32 size)
{
	const struct rubato_test *test = rubato_test_fields(event->own_tests, data, size);

	return test == RUBATO_ACCEPT ||
	       (test != RUBATO_REJECT && rubato_event_passes_from(test, data, size));
}

/* Triggers see an event that is not recorded too. */
static __always_inline void rubato_event_leave_out(const struct rubato_event *event,
						   const void *data, u32 size,
						   const struct task_struct *other)
{
	if (event->watch && rubato_trace_is_running(event->trace))
		rubato_event_watch(event, data, size, other);
}

/* Runs the trace's selection, and remembers the verdict on this CPU. */
bool rubato_match_task(struct rubato_trace *trace, const struct task_struct *task);

static rubato_speed_inline bool rubato_task_selected(struct rubato_trace *trace,
						     const struct task_struct *task)
{
	u64 key = rubato_memo_key(task), verdict;

	if (rubato_memo_recall(rubato_memo_of(trace->cpus->selected, task), key, &verdict))
		return verdict;
	return rubato_match_task(trace, task);
}

/* True if there is no point in building the payload. With preemption off. */
static __always_inline bool rubato_event_ignores_task(const struct rubato_event *event)
{
	return event->selected_only && !rubato_task_selected(event->trace, current);
}

/* The inline path of a probe, with preemption off. If it fails, rubato_event_offer() is next. */
static __always_inline bool rubato_event_reserve(struct rubato_cpu_ring *__percpu *direct,
						 const struct rubato_claim *claim,
						 struct rubato_ring **ring,
						 struct rubato_slot *slot)
{
	struct rubato_cpu_ring *here = __this_cpu_read(*direct);

	*ring = &here->ring;
	return likely(here && rubato_ring_reserve_fast(*ring, claim, slot));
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
			rubato_event_offer(event_, &(struct type){ __VA_ARGS__ }, claim_.size,    \
					   claim_.other, claim_.switches);                        \
		}                                                                                 \
		preempt_enable_notrace();                                                         \
	} while (0)

#endif
