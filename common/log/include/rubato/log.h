/* SPDX-License-Identifier: MIT */
/*
 * Binary logging: a call stores its raw arguments, and `rubato print` formats them later.
 * Spans, instants and counters are at the end.
 * See rubato_log(3). Functions that can fail return 0 or a negative errno; none changes errno.
 */
#ifndef RUBATO_LOG_H
#define RUBATO_LOG_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The same numbers as syslog's. Any level from 0 to RUBATO_LOG_ALL may be used. */
#define RUBATO_LOG_OFF (-1)
#define RUBATO_LOG_EMERG 0
#define RUBATO_LOG_ALERT 1
#define RUBATO_LOG_CRIT 2
#define RUBATO_LOG_ERR 3
#define RUBATO_LOG_WARNING 4
#define RUBATO_LOG_NOTICE 5
#define RUBATO_LOG_INFO 6
#define RUBATO_LOG_DEBUG 7
#define RUBATO_LOG_ALL 255

#define RUBATO_LOG_RING_MIN 65536

#pragma GCC visibility push(default)

/*
 * Starts the process's log, which its threads and forked children share. A file that has content
 * is first renamed to PATH.old; a log there that is still being written is kept, as PATH.old.N.
 * -EBUSY if a log is open already.
 */
int rubato_log_open(const char *path);

/* The same, but only the newest `size` bytes of messages are kept. */
int rubato_log_open_ring(const char *path, uint64_t size);

/*
 * Logs to a copy of the descriptor: an empty file (else -EEXIST), a pipe or a socket. The last two
 * get messages when a buffer fills, and on flush, close and exit.
 */
int rubato_log_open_fd(int fd);

/*
 * Renames the log to `old_path`, unless that is NULL. Then, if the log is no longer at its path,
 * goes on in a new file there, in all threads and forked children. No message is lost, even if it
 * fails. Safe in a signal handler.
 */
int rubato_log_rotate(const char *old_path);

/* Sends what all threads have buffered to a pipe or socket. A file never needs it. */
int rubato_log_flush(void);

/* Ends the log for this process. Returns the first error that cost it a message, if any did. */
int rubato_log_close(void);

/* Messages with a higher level are left out. It starts at RUBATO_LOG_ALL, and outlasts the log. */
void rubato_log_set_level(int level);
int rubato_log_get_level(void);

/*
 * How many messages the open log lacks, in all its processes: those that it could not store, and
 * those that went when its file was truncated or deleted.
 */
uint64_t rubato_log_lost(void);

/* For a wrapper that passes on its caller's place. `file` may be NULL. */
void rubato_vlog_at(int level, const char *file, int line, const char *format, va_list arguments)
	__attribute__((__format__(__printf__, 4, 0)));

/* The rest is for the macros alone. */
struct rubato_log_site {
	const char *file;
	uint32_t line;
	uint64_t state[4];
};

extern int rubato_log_threshold;
extern int rubato_log_closed;

/* Counts a message that came after the log was closed. */
void rubato_log_miss(void) __attribute__((__cold__));

void rubato_log_write(struct rubato_log_site *site, int level, int literal, const char *format, ...)
	__attribute__((__format__(__printf__, 4, 5)));

struct rubato_span_site {
	uint64_t state[12];
};

extern int rubato_spans_wanted;

void rubato_span_write(int kind, const char *name, int64_t value);
void rubato_span_write_literal(struct rubato_span_site *site, const char *name, int kind);
void rubato_span_write_value(struct rubato_span_site *site, const char *name, int64_t value);
void rubato_span_write_end(void);

#pragma GCC visibility pop

#define RUBATO_LOG_FORMAT_(format, ...) format

#define RUBATO_LOG_WANTED_(level) \
	((int)(level) <= __atomic_load_n(&rubato_log_threshold, __ATOMIC_RELAXED))
#define RUBATO_LOG_CLOSED_() __atomic_load_n(&rubato_log_closed, __ATOMIC_RELAXED)

#define rubato_log_enabled(level) (RUBATO_LOG_WANTED_(level) && !RUBATO_LOG_CLOSED_())

/* rubato_log(level, format, ...): as printf. The arguments are evaluated only if it is enabled. */
#define rubato_log(level, ...)                                                                    \
	__extension__({                                                                           \
		static struct rubato_log_site rubato_site_ = { __FILE__, __LINE__, { 0 } };       \
		const int rubato_level_ = (int)(level);                                           \
		if (RUBATO_LOG_WANTED_(rubato_level_)) {                                          \
			if (RUBATO_LOG_CLOSED_())                                                 \
				rubato_log_miss();                                                \
			else                                                                      \
				rubato_log_write(                                                 \
					&rubato_site_, rubato_level_,                             \
					__builtin_constant_p(RUBATO_LOG_FORMAT_(__VA_ARGS__, 0)), \
					__VA_ARGS__);                                             \
		}                                                                                 \
	})

/* As vprintf. */
#define rubato_vlog(level, format, arguments) \
	rubato_vlog_at((int)(level), __FILE__, __LINE__, format, arguments)

/*
 * Spans, instants and counters. Under `rubato record -- COMMAND` they go into its trace, and
 * otherwise into the open log, whatever its level. With neither, no argument is evaluated. A name
 * is any string, and is copied.
 */
#define rubato_spans_enabled() \
	__builtin_expect(__atomic_load_n(&rubato_spans_wanted, __ATOMIC_RELAXED) != 0, 0)

static __inline__ int rubato_span_has_name_(const char *name)
{
	return !!name;
}

#define RUBATO_SPAN_IS_LITERAL_(name) (__builtin_constant_p(name) && rubato_span_has_name_(name))

#define RUBATO_SPAN_NAMED_(kind, name)                                                \
	__extension__({                                                               \
		static struct rubato_span_site rubato_span_;                          \
		if (rubato_spans_enabled()) {                                         \
			if (RUBATO_SPAN_IS_LITERAL_(name))                            \
				rubato_span_write_literal(&rubato_span_, name, kind); \
			else                                                          \
				rubato_span_write(kind, name, 0);                     \
		}                                                                     \
	})

/* Spans nest: an end closes the innermost that its thread has begun. */
#define rubato_span_begin(name) RUBATO_SPAN_NAMED_(0, name)
#define rubato_span_end() (rubato_spans_enabled() ? rubato_span_write_end() : (void)0)

#define rubato_instant(name) RUBATO_SPAN_NAMED_(2, name)

/* The value is an int64_t. Each process has its own counter of a name. */
#define rubato_counter(name, value)                                                             \
	__extension__({                                                                         \
		static struct rubato_span_site rubato_span_;                                    \
		if (rubato_spans_enabled()) {                                                   \
			if (RUBATO_SPAN_IS_LITERAL_(name))                                      \
				rubato_span_write_value(&rubato_span_, name, (int64_t)(value)); \
			else                                                                    \
				rubato_span_write(3, name, (int64_t)(value));                   \
		}                                                                               \
	})

#ifdef __cplusplus
}
#endif

#endif
