// SPDX-License-Identifier: GPL-2.0-only
/* Takes a generated probe's payload to the ring. Hundreds of probes share this one copy. */
#include <asm/word-at-a-time.h>
#include <linux/tracepoint.h>

#include "kmod/core/bytes.h"
#include "kmod/core/own.h"
#include "kmod/generated/attachment.h"

struct rubato_scratch rubato_rooms;

/* Of write_generally(), which can fire tracepoints itself. */
static DEFINE_PER_CPU(unsigned int, depth);

static __always_inline bool is_owners(const struct rubato_attachment *attachment)
{
	return rubato_is_owner(attachment->event.trace) && !attachment->keeps_owner;
}

static noinline void lose(const struct rubato_attachment *attachment)
{
	struct rubato_cpu_ring *ring = __this_cpu_read(attachment->event.trace->cpus->active);

	if (ring && !is_owners(attachment))
		rubato_ring_drop(&ring->ring, 1);
}

static noinline void write_generally(const struct rubato_attachment *attachment, const u8 *payload,
				     u32 size)
{
	const struct rubato_event *event = &attachment->event;
	unsigned int level;

	/* Until the trace runs, its rules may still be on their way. */
	if (!rubato_trace_is_running(event->trace) || rubato_event_ignores_task(event))
		return;
	level = this_cpu_inc_return(depth);
	if (unlikely(level > RUBATO_SCRATCH_DEPTH))
		lose(attachment);
	else if (likely(level == 1) || !rubato_is_own_doing(attachment->tracepoint))
		rubato_event_offer(event, payload, size, NULL, false);
	this_cpu_dec(depth);
}

static __always_inline void write(const struct rubato_attachment *attachment, const u8 *payload,
				  u32 size)
{
	const struct rubato_event *event = &attachment->event;
	const struct rubato_claim claim = { event->id, size };
	struct rubato_slot slot;
	struct rubato_ring *ring;

	if (is_owners(attachment))
		return;
	if (claim.id >= RUBATO_ID_WIDE ||
	    !rubato_event_reserve(event->direct, &claim, &ring, &slot)) {
		write_generally(attachment, payload, size);
		return;
	}
	rubato_copy_bytes(slot.payload, payload, size);
	rubato_ring_commit(ring, &slot);
	if (unlikely(event->watch))
		rubato_event_watch(event, payload, size, NULL);
}

void rubato_generated_write(const struct rubato_attachment *attachment, const u8 *payload,
			    size_t size)
{
	write(attachment, payload, size);
	preempt_enable_notrace();
}

/* Rooms */

static noinline struct rubato_room *enter_carefully(const struct rubato_attachment *attachment,
						    struct rubato_room *room, u64 array_bytes)
{
	const struct rubato_event *event = &attachment->event;

	if (rubato_trace_is_running(event->trace) && !rubato_event_ignores_task(event)) {
		if (room && array_bytes <= sizeof(room->arrays)) {
			memset(room->arrays, 0, array_bytes);
			return room;
		}
		lose(attachment);
	}
	rubato_scratch_put(&rubato_rooms);
	preempt_enable_notrace();
	return NULL;
}

struct rubato_room *rubato_room_enter(const struct rubato_attachment *attachment, u64 array_bytes)
{
	struct rubato_room *room = rubato_scratch_get(&rubato_rooms);

	if (unlikely(!room || array_bytes || attachment->event.selected_only))
		return enter_carefully(attachment, room, array_bytes);
	return room;
}

void rubato_room_leave(const struct rubato_attachment *attachment, const u8 *payload, const u8 *end)
{
	if (likely(end - payload < sizeof_field(struct rubato_room, payload)))
		write(attachment, payload, end - payload);
	else
		lose(attachment);
	rubato_scratch_put(&rubato_rooms);
	preempt_enable_notrace();
}

/* The text is read once, so it has one NUL even if it is being changed. */
u8 *rubato_put_text(u8 *at, const u8 *limit, const char *text, size_t length_max)
{
	size_t left = at < limit ? min_t(size_t, length_max, limit - at) : 0;

#ifdef CONFIG_DCACHE_WORD_ACCESS
	const struct word_at_a_time constants = WORD_AT_A_TIME_CONSTANTS;

	for (; left >= sizeof(long); left -= sizeof(long)) {
		unsigned long word = load_unaligned_zeropad(text), zeros;

		__builtin_memcpy(at, &word, sizeof(word));
		/* The first byte is the lowest: traces are little-endian. */
		if (has_zero(word, &zeros, &constants))
			return at + __ffs(zeros) / BITS_PER_BYTE + 1;
		at += sizeof(word);
		text += sizeof(word);
	}
#endif
	for (; left; left--)
		if (!(*at++ = READ_ONCE(*text++)))
			return at;
	*at = '\0';
	return at + 1;
}

u8 *rubato_put_array(u8 *at, const u8 *limit, const void *elements, u32 size, u32 count)
{
	u16 stored = count;

	if (at + sizeof(stored) + size > limit)
		return max(at, (u8 *)limit);
	__builtin_memcpy(at, &stored, sizeof(stored));
	return rubato_copy_bytes(at + sizeof(stored), elements, size);
}
