// SPDX-License-Identifier: MIT
/*
 * The fast path. A call site's literal format is parsed once, into an id and a plan: the steps
 * that copy its arguments. Whatever is unusual, about the format or the moment, is left to
 * log_message().
 */
#include <rubato/log.h>

#include "common/log/message.h"

/* A plan holds four bits for each step, the first lowest, and ends at zero. */
enum step {
	STEP_32 = 1, /* the commonest is the only odd one, and so the quickest to tell */
	STEP_64 = 2,
	STEP_STRING = 4,
	STEP_LIMITED_STRING = 6, /* %.*s, both arguments */
	STEP_DOUBLE = 8,
	STEP_ERRNO = 10,
	STEP_GIVE_UP = 12
};

#define STEP_BITS 4
#define STEPS_MAX (64 / STEP_BITS)
/* Room for a message, its strings' bytes apart. */
#define FIXED_MAX (LOG_HEADER_MAX + STEPS_MAX * sizeof(u64))

/* What rubato_log_site.state holds. Written once, by the thread that sets `claimed`. */
struct __attribute__((may_alias)) site_state {
	const char *format; /* set last */
	u64 plan;
	int level;
	u16 id;
	bool claimed;
};

static_assert(sizeof(struct site_state) <= sizeof(((struct rubato_log_site *)0)->state), "ABI");

static enum step step_for(const struct rubato_conversion *conversion)
{
	switch (conversion->type) {
	case RUBATO_FORMAT_INT:
		return STEP_32;
	case RUBATO_FORMAT_LONG:
	case RUBATO_FORMAT_POINTER:
		return sizeof(long) == sizeof(u64) ? STEP_64 : STEP_32;
	case RUBATO_FORMAT_LONG_LONG:
		return STEP_64;
	case RUBATO_FORMAT_DOUBLE:
		return STEP_DOUBLE;
	case RUBATO_FORMAT_STRING:
		if (conversion->precision_argument >= 0)
			return STEP_LIMITED_STRING;
		return conversion->precision < 0 ? STEP_STRING : STEP_GIVE_UP;
	default:
		return STEP_GIVE_UP;
	}
}

static u64 make_plan(const char *format)
{
	struct rubato_format_cursor cursor = { .at = format };
	struct rubato_signature signature;
	struct rubato_conversion found;
	int shift = -STEP_BITS;
	u64 plan = 0;

	if (rubato_format_signature(format, &signature) ||
	    signature.count + signature.uses_errno > STEPS_MAX)
		return STEP_GIVE_UP;
	while (rubato_format_next(&cursor, &found) > 0) {
		enum step step = step_for(&found);

		if (cursor.positional)
			return STEP_GIVE_UP;
		if (found.width_argument >= 0)
			plan |= (u64)STEP_32 << (shift += STEP_BITS);
		if (found.precision_argument >= 0 && step != STEP_LIMITED_STRING)
			plan |= (u64)STEP_32 << (shift += STEP_BITS);
		if (found.argument >= 0)
			plan |= (u64)step << (shift += STEP_BITS);
	}
	if (signature.uses_errno)
		plan |= (u64)STEP_ERRNO << (shift + STEP_BITS);
	return plan;
}

static void learn_site(struct site_state *state, int level, const char *format)
{
	static u32 next_id = LOG_FIRST_OWN_ID;
	u32 id;

	if (__atomic_load_n(&state->claimed, __ATOMIC_RELAXED) ||
	    __atomic_exchange_n(&state->claimed, true, __ATOMIC_RELAXED))
		return;
	id = __atomic_fetch_add(&next_id, 1, __ATOMIC_RELAXED);
	if (id >= RUBATO_LOG_IDS)
		return;
	state->id = id;
	state->level = level;
	state->plan = make_plan(format);
	/* Pairs with site_matches(). */
	__atomic_store_n(&state->format, format, __ATOMIC_RELEASE);
}

/*
 * The copies of an inlined function share a site, each perhaps with its own format and level. A
 * NULL format matches a site that is not learned yet, but no block has defined such a site's id.
 */
static inline bool site_matches(const struct site_state *state, int level, const char *format)
{
	return __atomic_load_n(&state->format, __ATOMIC_ACQUIRE) == format && state->level == level;
}

/* Returns NULL if it would leave less than FIXED_MAX. */
static u8 *put_string(u8 *at, const char *string, size_t limit)
{
	const u8 *end = (u8 *)(log_thread.block + 1) + log_thread.capacity;
	size_t length = string ? strnlen(string, limit) : 0;

	if (length + FIXED_MAX > (size_t)(end - at))
		return NULL;
	return rubato_format_put_string(at, string, length);
}

/* The steps that call other functions, kept apart so that integers need few registers. */
__attribute__((noinline)) static u8 *put_other(u8 *at, enum step step, va_list *arguments)
{
	int limit;

	switch (step) {
	case STEP_STRING:
		return put_string(at, va_arg(*arguments, const char *), log_thread.capacity);
	case STEP_LIMITED_STRING:
		limit = va_arg(*arguments, int);
		return put_string(log_put(at, int, limit), va_arg(*arguments, const char *),
				  limit < 0 ? log_thread.capacity : limit);
	case STEP_DOUBLE:
		return log_locale_is_plain() ? log_put(at, double, va_arg(*arguments, double)) :
					       NULL;
	case STEP_ERRNO:
		return log_put(at, int, errno);
	default:
		return NULL;
	}
}

static inline __attribute__((always_inline)) bool begin_fast(u32 id, u64 *fill)
{
	if (unlikely(!log_has_buffer() || !log_is_defined(id)))
		return false;
	*fill = log_thread.seat->fill;
	return likely((u32)*fill + (u32)FIXED_MAX <= log_thread.capacity && log_stamp(fill));
}

static inline bool try_fast(const struct site_state *state, va_list *arguments)
{
	u32 id = state->id;
	u64 fill;
	u8 *at;

	if (!begin_fast(id, &fill))
		return false;
	at = log_buffer_end(fill);
	fill -= (size_t)at;
	at = log_put_header(at, id);
	for (u64 plan = state->plan; plan; plan >>= STEP_BITS) {
		enum step step = plan & ((1U << STEP_BITS) - 1);

		if (likely(plan & STEP_32)) {
			at = log_put(at, u32, va_arg(*arguments, u32));
		} else if (likely(step == STEP_64)) {
			at = log_put(at, u64, va_arg(*arguments, u64));
		} else {
			at = put_other(at, step, arguments);
			if (unlikely(!at))
				return false;
		}
	}
	return log_commit(fill + (size_t)at + RUBATO_LOG_ONE_MESSAGE);
}

bool log_try_bare(const struct rubato_log_site *site)
{
	const struct site_state *state = (const struct site_state *)site->state;
	u64 fill;
	bool done;

	if (unlikely(!__atomic_load_n(&state->format, __ATOMIC_ACQUIRE) || !log_thread_enter()))
		return false;
	done = begin_fast(state->id, &fill);
	if (likely(done)) {
		log_put_header(log_buffer_end(fill), state->id);
		done = log_commit(fill + sizeof(u32) + RUBATO_LOG_ONE_MESSAGE);
	}
	log_thread_leave();
	return done;
}

__attribute__((noinline)) static void write_slowly(struct rubato_log_site *site, int level,
						   bool literal, const char *format,
						   va_list arguments)
{
	struct site_state *state = (struct site_state *)site->state;
	struct log_origin origin = { site->file, format, site->line, 0, level };

	if (literal && format)
		learn_site(state, level, format);
	if (literal && format && site_matches(state, level, format))
		origin.id = state->id;
	log_message(&origin, arguments);
}

void rubato_log_write(struct rubato_log_site *site, int level, int literal, const char *format, ...)
{
	const struct site_state *state = (struct site_state *)site->state;
	va_list arguments;

	if (likely(site_matches(state, level, format) && log_thread_enter())) {
		bool done;

		va_start(arguments, format);
		done = try_fast(state, &arguments);
		va_end(arguments);
		log_thread_leave();
		if (likely(done))
			return;
	}
	va_start(arguments, format);
	write_slowly(site, level, literal, format, arguments);
	va_end(arguments);
}
