/* SPDX-License-Identifier: MIT */
/* A thread's writing into its ring for the recorder: see gather.h. */
#ifndef RUBATO_COMMON_LOG_SENDER_H
#define RUBATO_COMMON_LOG_SENDER_H

#include "common/log/clock.h"
#include "common/log/gather.h"
#include "common/log/system.h"

/* All zero in the child of a fork, which then makes a ring of its own. */
struct log_sender {
	u32 head;
	u32 quick_below; /* a record that starts below this needs no other check; or 0 */
	struct gather_ring *ring; /* or NULL */
	u64 base_ns; /* the time at the clock's origin */
	struct log_clock clock;

	u32 section; /* of the ring, in which the bell was last rung */
	u32 retry_in; /* events until it tries again to get a ring */
	u32 lost; /* while it had none */
	u64 named_ns;
	char comm[16];
};

struct log_sending {
	struct log_sender *sender; /* never NULL */
	bool busy;
};

extern __thread struct log_sending log_sending LOG_TLS_MODEL __attribute__((visibility("hidden")));

/* The bits of rubato_spans_wanted. */
#define LOG_SPANS_FOR_LOG 1
#define LOG_SPANS_FOR_RECORDER 2

/*
 * Begins a record with its time, and returns where the kind goes; or NULL if anything is unusual.
 * The thread must not be busy, and is so from now until log_send_commit() or log_send_cancel().
 */
static inline u8 *log_send_quickly(struct log_sender *sender)
{
	u64 cycles;
	u8 *at;

	log_sending.busy = true;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	/* It is 0 if the counter is not trusted, and so may not be readable either. */
	if (unlikely(sender->head >= sender->quick_below))
		return NULL;
	cycles = log_counter() - sender->clock.origin;
	if (unlikely(cycles >= sender->clock.window))
		return NULL;
	at = sender->ring->records + sender->head;
	memcpy(at, &(u64){ sender->base_ns + (cycles * sender->clock.scale >> 32) }, sizeof(u64));
	return at + sizeof(u64);
}

static inline void log_send_cancel(void)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	log_sending.busy = false;
}

static inline void log_send_commit(struct log_sender *sender, u32 size)
{
	sender->head += size;
	/* Pairs with the recorder's acquire. */
	__atomic_store_n(&sender->ring->head, sender->head, __ATOMIC_RELEASE);
	log_send_cancel();
}

/* Writes all of a record that follows its time. Returns the size of the whole. */
static inline u32 log_send_body(u8 *at, u8 kind, s64 value, const char *name, u32 length)
{
	u32 value_size = rubato_log_mark_has_value(kind) ? sizeof(value) : 0;

	*at++ = kind;
	*at++ = length;
	memcpy(at, &value, value_size);
	memcpy(at + value_size, name, length);
	return sizeof(struct gather_record) + value_size + length;
}

/* Stores or counts any event, in any state of the thread. False if there is no recorder any more. */
bool log_send(u8 kind, s64 value, const char *name, u32 length);

#endif
