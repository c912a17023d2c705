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

/* The most that log_put_header() writes. */
#define LOG_HEADER_MAX (2 * sizeof(u32) + sizeof(u64))

#define log_put(at, type, value) ((u8 *)memcpy(at, &(type){ value }, sizeof(type)) + sizeof(type))

static inline bool log_has_buffer(void)
{
	return log_thread.block &&
	       log_thread.generation == __atomic_load_n(log_generation, __ATOMIC_RELAXED);
}

static inline bool log_is_defined(u32 id)
{
	return log_thread.defined->own[id / 32] >> id % 32 & 1;
}

/* Reads the clock, states the time if need be, and sets the thread's stamp. */
u8 *log_put_time(u8 *at);

static inline u8 *log_put_header(u8 *at, u32 id)
{
	struct log_thread *thread = &log_thread;
	u64 cycles = ~0ULL;

	/* A counter that is not trusted may not be readable either. */
	if (likely(thread->clock.window))
		cycles = log_counter() - thread->clock.origin;
	if (likely(cycles < thread->clock.window))
		thread->stamp = cycles * thread->clock.scale >> 32;
	else
		at = log_put_time(at);
	return log_put(at, u32, id | thread->stamp << RUBATO_LOG_ID_BITS);
}

/* Pairs with whoever copies the buffer, and orders the bytes before the count for a crash. */
static inline void log_commit(struct rubato_log_block *block, const u8 *end, u32 messages)
{
	u64 fill = ((block->fill >> 32) + messages) << 32 | (u32)(end - (u8 *)(block + 1));

	__atomic_store_n(&block->fill, fill, __ATOMIC_RELEASE);
}

/* Whether this thread's printf writes numbers as the reader's will. */
bool log_locale_is_plain(void);

/* Stores any message, in any state of the thread. */
void log_message(const struct log_origin *origin, va_list arguments);

#endif
