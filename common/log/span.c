// SPDX-License-Identifier: MIT
/*
 * Spans, instants and counters. They go to the recorder if there is one, and else into the log. A
 * call site with a literal name keeps what it needs for either: its record, and a log's site.
 */
#include <rubato/log.h>

#include "common/log/message.h"
#include "common/log/sender.h"

#define BODY_SIZE 32
#define VALUE_AT (sizeof(struct gather_record) - sizeof(u64))

static_assert(RUBATO_LOG_BEGIN == 0 && RUBATO_LOG_INSTANT == 2 && RUBATO_LOG_COUNTER == 3,
	      "the macros have these numbers");

/* What rubato_span_site.state holds. Written once, by the thread that sets `claimed`. */
struct __attribute__((may_alias)) span_site {
	const char *name; /* set last. The copies of an inlined function may have others */
	u32 size; /* of its record */
	bool claimed;
	u8 body[BODY_SIZE]; /* the record after its time */
	struct rubato_log_site logged;
};

static_assert(sizeof(struct span_site) <= sizeof(struct rubato_span_site), "ABI");

#define LOG_SITE(kind) [kind] = { "", RUBATO_LOG_MARK_LINE + (kind) }

static struct rubato_log_site unnamed[] = { LOG_SITE(RUBATO_LOG_BEGIN), LOG_SITE(RUBATO_LOG_END),
					    LOG_SITE(RUBATO_LOG_INSTANT),
					    LOG_SITE(RUBATO_LOG_COUNTER) };

#pragma GCC diagnostic ignored "-Wformat-zero-length"

static inline bool is_for_recorder(void)
{
	return __atomic_load_n(&rubato_spans_wanted, __ATOMIC_RELAXED) & LOG_SPANS_FOR_RECORDER;
}

/* False if it is left for the log. */
__attribute__((noinline)) static bool try_recorder(int kind, const char *name, s64 value)
{
	u32 length = strnlen(name, RUBATO_LOG_NAME_MAX);
	struct log_sender *sender = log_sending.sender;
	u8 *at;

	if (unlikely(log_sending.busy))
		return log_send(kind, value, name, length);
	at = log_send_quickly(sender);
	if (likely(at)) {
		log_send_commit(sender, log_send_body(at, kind, value, name, length));
		return true;
	}
	log_send_cancel();
	/* The recorder may just have gone. */
	return log_send(kind, value, name, length) ||
	       !(log_get(rubato_spans_wanted) & LOG_SPANS_FOR_LOG);
}

void rubato_span_write(int kind, const char *name, int64_t value)
{
	if (unlikely(!name))
		name = "(null)";
	if (is_for_recorder() && try_recorder(kind, name, value))
		return;
	if (kind == RUBATO_LOG_COUNTER)
		rubato_log_write(&unnamed[kind], 0, true, "%lld%s", (long long)value, name);
	else
		rubato_log_write(&unnamed[kind], 0, true, "%s", name);
}

static void learn_site(struct span_site *site, const char *name, int kind)
{
	size_t length, lead = VALUE_AT + (rubato_log_mark_has_value(kind) ? sizeof(s64) : 0);

	if (log_get(site->claimed) || __atomic_exchange_n(&site->claimed, true, __ATOMIC_RELAXED))
		return;
	length = strlen(name);
	if (lead + length > BODY_SIZE)
		return;
	site->size = log_send_body(site->body, kind, 0, name, length);
	site->logged.file = name;
	site->logged.line = RUBATO_LOG_MARK_LINE + kind;
	/* Pairs with site_matches(). */
	__atomic_store_n(&site->name, name, __ATOMIC_RELEASE);
}

static inline bool site_matches(const struct span_site *site, const char *name)
{
	return __atomic_load_n(&site->name, __ATOMIC_ACQUIRE) == name;
}

__attribute__((noinline)) static void write_slowly(struct span_site *site, const char *name,
						   int kind, s64 value)
{
	if (unlikely(!site_matches(site, name))) {
		learn_site(site, name, kind);
		rubato_span_write(kind, name, value);
	} else if (is_for_recorder()) {
		rubato_span_write(kind, name, value);
	} else if (kind == RUBATO_LOG_COUNTER) {
		rubato_log_write(&site->logged, 0, true, "%lld", (long long)value);
	} else if (!log_try_bare(&site->logged)) {
		rubato_log_write(&site->logged, 0, true, "");
	}
}

/* A NULL name matches a site that is not learned, but the macros see that none comes here. */
static inline __attribute__((always_inline)) void write_literal(struct span_site *site,
								const char *name, int kind,
								const s64 *value)
{
	struct log_sender *sender = log_sending.sender;

	if (likely(site_matches(site, name) && !log_sending.busy)) {
		u8 *at = log_send_quickly(sender);

		if (likely(at)) {
			memcpy(at, site->body, sizeof(site->body));
			if (value)
				memcpy(at + VALUE_AT, value, sizeof(*value));
			log_send_commit(sender, site->size);
			return;
		}
		log_send_cancel();
	}
	write_slowly(site, name, kind, value ? *value : 0);
}

void rubato_span_write_literal(struct rubato_span_site *site, const char *name, int kind)
{
	write_literal((struct span_site *)site->state, name, kind, NULL);
}

void rubato_span_write_value(struct rubato_span_site *site, const char *name, int64_t value)
{
	write_literal((struct span_site *)site->state, name, RUBATO_LOG_COUNTER, &(s64){ value });
}

__attribute__((noinline)) static void end_slowly(void)
{
	struct rubato_log_site *site = &unnamed[RUBATO_LOG_END];

	if (is_for_recorder() && try_recorder(RUBATO_LOG_END, "", 0))
		return;
	if (!log_try_bare(site))
		rubato_log_write(site, 0, true, "");
}

void rubato_span_write_end(void)
{
	struct log_sender *sender = log_sending.sender;

	if (likely(!log_sending.busy)) {
		u8 *at = log_send_quickly(sender);

		if (likely(at)) {
			log_send_commit(sender, log_send_body(at, RUBATO_LOG_END, 0, "", 0));
			return;
		}
		log_send_cancel();
	}
	end_slowly();
}
