/* SPDX-License-Identifier: MIT */
/* Storing one message: what the fast path (site.c) and the general one (message.c) share. */
#ifndef RUBATO_COMMON_LOG_MESSAGE_H
#define RUBATO_COMMON_LOG_MESSAGE_H

#include <stdarg.h>

#include "common/log/buffer.h"
#include "common/log/format.h"
#include "common/log/process.h"

struct log_origin {
	const char *file;
	const char *format;
	u32 line;
	u32 id; /* 0 if it has none of its own */
	int level;
};

/* The most that log_stamp() and log_put_header() write. */
#define LOG_HEADER_MAX (2 * sizeof(u32) + sizeof(u64))

#define log_put(at, type, value) ((u8 *)memcpy(at, &(type){ value }, sizeof(type)) + sizeof(type))

static inline bool log_has_buffer(void)
{
	return log_thread.generation == __atomic_load_n(&log_self->generation, __ATOMIC_RELAXED);
}

static inline bool log_is_defined(u32 id)
{
	return log_thread.annex->defined.own[id / 32] >> id % 32 & 1;
}

static inline u8 *log_buffer_end(u64 fill)
{
	return (u8 *)(log_thread.block + 1) + (u32)fill;
}

/* Reads the clock, and adds a record of the time if need be. False as for log_buffer_check(). */
bool log_read_clock(void);

/* Sets the stamp, and keeps `fill` up to date. It comes before anything else touches the buffer. */
static inline bool log_stamp(u64 *fill)
{
	struct log_thread *thread = &log_thread;
	u64 cycles = ~0ULL;

	/* A counter that is not trusted may not be readable either. */
	if (likely(thread->clock.window))
		cycles = log_counter() - thread->clock.origin;
	if (likely(cycles < thread->clock.window)) {
		thread->stamp = cycles * thread->clock.scale >> 32;
		return true;
	}
	if (!log_read_clock())
		return false;
	*fill = thread->seat->fill;
	return true;
}

static inline u8 *log_put_header(u8 *at, u32 id)
{
	return log_put(at, u32, id | log_thread.stamp << RUBATO_LOG_ID_BITS);
}

/* False if a fault has kept the new bytes from the file. */
static inline bool log_commit(u64 fill)
{
	struct log_thread *thread = &log_thread;

	/* Pairs with whoever copies the buffer, and orders the bytes before the count for a crash. */
	__atomic_store_n(&thread->block->fill, fill, __ATOMIC_RELEASE);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (unlikely(thread->faulted))
		return false;
	__atomic_store_n(&thread->seat->fill, fill, __ATOMIC_RELAXED);
	return true;
}

/* Whether this thread's printf writes numbers as the reader's will. */
bool log_locale_is_plain(void);

/* The fast path for a site whose format takes no arguments. False if it has stored nothing. */
struct rubato_log_site;
bool log_try_bare(const struct rubato_log_site *site);

/* Stores any message, in any state of the thread. */
void log_message(const struct log_origin *origin, va_list arguments);

#endif
