// SPDX-License-Identifier: MIT
#include <langinfo.h>
#include <math.h>
#include <stdio.h>
#include <sys/mman.h>

#include <rubato/log.h>

#include "common/log/message.h"

/* What is put together on the stack, which in a signal handler may be small. */
#define SMALL 512
/* How often the file may change under one message before that is given up. */
#define TRIES 8

struct message {
	struct log_origin origin;
	struct rubato_signature signature;
	union {
		long word;
		long long long_long;
		double real;
		long double long_real;
		struct {
			const char *bytes;
			size_t length;
		} string;
	} values[RUBATO_FORMAT_ARGUMENTS];
	int integers[RUBATO_FORMAT_ARGUMENTS];
	int error_number;
	size_t file_size, format_size;
	u64 values_size;
};

bool log_read_clock(void)
{
	LOG_KEEP_ERRNO;
	struct log_thread *thread = &log_thread;
	u64 last = thread->base_ns + thread->stamp, fill = thread->seat->fill;
	u64 now = log_clock_anchor(&thread->clock);

	if (!log_buffer_check(now)) {
		thread->clock.window = 0;
		return false;
	}
	if (now < last)
		now = last;
	if (!thread->clock.window && now - thread->base_ns < RUBATO_LOG_STAMP_RANGE) {
		thread->stamp = now - thread->base_ns;
		return true;
	}
	thread->base_ns = now;
	thread->stamp = 0;
	(void)log_put(log_put(log_buffer_end(fill), u32, RUBATO_LOG_ID_TIME), u64, now);
	/* Later stamps count from here even if this message is given up. */
	return log_commit(fill + sizeof(u32) + sizeof(u64));
}

bool log_locale_is_plain(void)
{
	const char *point = nl_langinfo(RADIXCHAR);

	return point[0] == '.' && !point[1];
}

static void fetch_values(struct message *message, va_list arguments)
{
	u64 size = message->signature.uses_errno ? sizeof(int) : 0;

	for (int i = 0; i < message->signature.count; i++) {
		switch (message->signature.types[i]) {
		case RUBATO_FORMAT_INT:
			message->integers[i] = va_arg(arguments, int);
			size += sizeof(int);
			break;
		case RUBATO_FORMAT_LONG:
		case RUBATO_FORMAT_POINTER:
			message->values[i].word = va_arg(arguments, long);
			size += sizeof(long);
			break;
		case RUBATO_FORMAT_LONG_LONG:
			message->values[i].long_long = va_arg(arguments, long long);
			size += sizeof(long long);
			break;
		case RUBATO_FORMAT_DOUBLE:
			message->values[i].real = va_arg(arguments, double);
			size += sizeof(double);
			break;
		case RUBATO_FORMAT_LONG_DOUBLE:
			message->values[i].long_real = va_arg(arguments, long double);
			size += sizeof(struct rubato_log_long_double);
			break;
		default:
			message->values[i].string.bytes = va_arg(arguments, const char *);
		}
	}
	message->values_size = size;
}

/* After all values are known: a precision may come later than its string. */
static void measure_strings(struct message *message)
{
	for (int i = 0; i < message->signature.count; i++) {
		size_t limit = RUBATO_LOG_BLOCK_MAX, length;
		const char *bytes;

		if (message->signature.types[i] != RUBATO_FORMAT_STRING)
			continue;
		if (message->signature.limits_strings)
			limit = rubato_format_string_limit(message->origin.format, i,
							   message->integers);
		bytes = message->values[i].string.bytes;
		length = bytes ? strnlen(bytes, limit) : 0;
		message->values[i].string.length = length;
		message->values_size += rubato_format_string_size(bytes, length);
	}
}

static u8 *put_long_double(u8 *at, long double value)
{
	struct rubato_log_long_double stored = { .flags = signbit(value) ? RUBATO_LOG_NEGATIVE :
									   0 };
	int exponent;

	if (isnan(value)) {
		stored.flags |= RUBATO_LOG_NAN;
	} else if (isinf(value)) {
		stored.flags |= RUBATO_LOG_INFINITE;
	} else {
		value = frexpl(__builtin_fabsl(value), &exponent) * 0x1p64L;
		stored.exponent = exponent;
		stored.high = value;
		stored.low = (value - stored.high) * 0x1p64L;
	}
	return mempcpy(at, &stored, sizeof(stored));
}

static u8 *put_values(u8 *at, const struct message *message)
{
	for (int i = 0; i < message->signature.count; i++) {
		switch (message->signature.types[i]) {
		case RUBATO_FORMAT_INT:
			at = log_put(at, int, message->integers[i]);
			break;
		case RUBATO_FORMAT_LONG:
		case RUBATO_FORMAT_POINTER:
			at = log_put(at, long, message->values[i].word);
			break;
		case RUBATO_FORMAT_LONG_LONG:
		case RUBATO_FORMAT_DOUBLE:
			at = mempcpy(at, &message->values[i], sizeof(u64));
			break;
		case RUBATO_FORMAT_LONG_DOUBLE:
			at = put_long_double(at, message->values[i].long_real);
			break;
		default:
			at = rubato_format_put_string(at, message->values[i].string.bytes,
						      message->values[i].string.length);
		}
	}
	return message->signature.uses_errno ? log_put(at, int, message->error_number) : at;
}

static struct rubato_log_site_record site_record(const struct log_origin *origin, u32 id)
{
	int level = origin->level > RUBATO_LOG_ALL ? RUBATO_LOG_ALL : origin->level;

	return (struct rubato_log_site_record){ id, level < 0 ? 0 : level, origin->line };
}

static size_t definition_size(const struct message *message)
{
	return sizeof(u32) + sizeof(struct rubato_log_site_record) + message->file_size +
	       message->format_size;
}

static u8 *put_definition(u8 *at, const struct message *message, u32 id)
{
	struct rubato_log_site_record site = site_record(&message->origin, id);

	at = log_put(at, u32, RUBATO_LOG_ID_SITE);
	at = mempcpy(at, &site, sizeof(site));
	at = mempcpy(at, message->origin.file, message->file_size);
	return mempcpy(at, message->origin.format, message->format_size);
}

/* By content: a format that is no literal may have changed at the same address. */
static bool is_definition(const u8 *at, const struct message *message, u32 id)
{
	struct rubato_log_site_record site = site_record(&message->origin, id);
	const u8 *file = at + sizeof(u32) + sizeof(site);

	return !memcmp(at + sizeof(u32), &site, sizeof(site)) &&
	       !memcmp(file, message->origin.file, message->file_size) &&
	       !memcmp(file + message->file_size, message->origin.format, message->format_size);
}

static u8 *define_shared(u8 *at, const struct message *message, u32 *id)
{
	const struct log_origin *origin = &message->origin;
	struct log_definitions *defined = &log_thread.annex->defined;
	u8 *records = (u8 *)(log_thread.block + 1);
	u32 index = ((size_t)origin->format + origin->line + origin->level) % LOG_SHARED_IDS;
	size_t size = definition_size(message);

	*id = RUBATO_LOG_ID_FIRST_MESSAGE + index;
	if (defined->shared[index].size == size &&
	    is_definition(records + defined->shared[index].offset, message, *id))
		return at;
	defined->shared[index].offset = at - records;
	defined->shared[index].size = size;
	return put_definition(at, message, *id);
}

static bool add_to_buffer(const struct message *message, u64 size)
{
	u32 id = message->origin.id;
	u8 *start, *at;
	u64 fill;

	if (!log_has_buffer())
		return false;
	fill = log_thread.seat->fill;
	if (size > log_thread.capacity - (u32)fill || !log_stamp(&fill))
		return false;
	start = at = log_buffer_end(fill);
	if (!id) {
		at = define_shared(at, message, &id);
	} else if (!log_is_defined(id)) {
		log_thread.annex->defined.own[id / 32] |= 1U << id % 32;
		at = put_definition(at, message, id);
	}
	at = put_values(log_put_header(at, id), message);
	return log_commit(fill + (at - start) + RUBATO_LOG_ONE_MESSAGE);
}

static int write_alone(struct log_store *store, const struct message *message, u64 size)
{
	struct log_parcel parcel = { .header.slot = RUBATO_LOG_NO_SLOT };
	u8 small[SMALL] = { 0 }, *records = small, *at;
	int error;

	if (size > RUBATO_LOG_BLOCK_MAX)
		return -EMSGSIZE;
	if (size > SMALL)
		records = log_map(size);
	if (!records)
		return -ENOMEM;
	log_block_begin_alone(&parcel.header, store);
	at = put_definition(records, message, RUBATO_LOG_ID_FIRST_MESSAGE);
	at = put_values(log_put(at, u32, RUBATO_LOG_ID_FIRST_MESSAGE), message);
	parcel.header.fill = RUBATO_LOG_ONE_MESSAGE + (at - records);
	parcel.records = records;
	error = log_store_append(store, &parcel);
	if (records != small)
		munmap(records, size);
	return error;
}

static int try_store(const struct log_hold *hold, const struct message *message, u64 size,
		     bool buffered)
{
	int error = -ENOBUFS;

	if (buffered && size <= hold->store->shared->buffer_size - sizeof(struct rubato_log_block))
		error = log_buffer_renew(hold, size);
	if (!error)
		return add_to_buffer(message, size) ? 0 : -EAGAIN;
	return error == -EAGAIN ? error : write_alone(hold->store, message, size);
}

static void store_slowly(const struct message *message, u64 size, bool entered)
{
	int error = -EAGAIN;

	for (int tries = 1; error == -EAGAIN; tries++) {
		struct log_hold hold;

		if (!log_process_get(&hold)) {
			rubato_log_miss();
			return;
		}
		error = try_store(&hold, message, size, entered && tries <= TRIES / 2);
		if (error == -EAGAIN && tries == TRIES)
			error = -ESTALE;
		if (error && error != -EAGAIN)
			log_store_count_lost(hold.store, 1, error);
		log_process_put(&hold);
	}
}

static void store_message(const struct message *message)
{
	u64 size = definition_size(message) + LOG_HEADER_MAX + message->values_size;
	bool entered = log_thread_enter();

	if (!entered || !add_to_buffer(message, size))
		store_slowly(message, size, entered);
	if (entered)
		log_thread_leave();
}

static void store_values(struct message *message)
{
	message->file_size = strlen(message->origin.file) + 1;
	message->format_size = strlen(message->origin.format) + 1;
	measure_strings(message);
	store_message(message);
}

/* `format` has one %s. */
static void store_text(struct message *message, const char *format, const char *text)
{
	message->origin.format = format;
	message->origin.id = 0;
	message->signature = (struct rubato_signature){ .types = { RUBATO_FORMAT_STRING },
							.count = 1 };
	message->values[0].string.bytes = text;
	message->values_size = 0;
	store_values(message);
}

/* A string cannot hold the NUL that %c can give, so each of those is an argument of its own. */
static void store_formatted(const struct log_origin *origin, const char *text, size_t length)
{
	char format[2 * RUBATO_FORMAT_ARGUMENTS + 1] = "%s";
	struct message message = { .origin = *origin, .signature.types = { RUBATO_FORMAT_STRING } };
	const char *end = text + length;
	int count = 1;

	message.values[0].string.bytes = text;
	while ((text += strlen(text)) < end && count + 2 <= RUBATO_FORMAT_ARGUMENTS) {
		memcpy(format + 2 * count, "%c%s", sizeof("%c%s"));
		message.signature.types[count++] = RUBATO_FORMAT_INT;
		message.values_size += sizeof(int);
		message.signature.types[count] = RUBATO_FORMAT_STRING;
		message.values[count++].string.bytes = ++text;
	}
	message.signature.count = count;
	message.origin.format = format;
	message.origin.id = 0;
	store_values(&message);
}

/* For what only this process's printf can get right. Not inlined, to keep its stack apart. */
__attribute__((noinline)) static void format_now(struct message *message, va_list arguments)
{
	const char *format = message->origin.format;
	char small[SMALL], *large = NULL;
	va_list again;
	int length;

	va_copy(again, arguments);
	errno = message->error_number;
	length = vsnprintf(small, sizeof(small), format, arguments);
	if (length >= SMALL && length < RUBATO_LOG_BLOCK_MAX)
		large = log_map(length + 1);
	if (large) {
		errno = message->error_number;
		vsnprintf(large, length + 1, format, again);
		store_formatted(&message->origin, large, length);
		munmap(large, length + 1);
	} else if (length >= 0 && length < SMALL) {
		store_formatted(&message->origin, small, length);
	} else {
		store_text(message, "(printf failed) %s", format);
	}
	va_end(again);
}

void log_message(const struct log_origin *origin, va_list arguments)
{
	LOG_KEEP_ERRNO;
	struct message message;
	int error;

	message.origin = *origin;
	message.origin.file = origin->file ?: "";
	message.origin.format = origin->format ?: "(null)";
	message.error_number = saved_errno;
	error = rubato_format_signature(message.origin.format, &message.signature);
	if (error == -EPERM) {
		store_text(&message, "(%%n refused) %s", origin->format);
	} else if (error || (message.signature.has_floats && !log_locale_is_plain())) {
		format_now(&message, arguments);
	} else {
		fetch_values(&message, arguments);
		store_values(&message);
	}
}

void rubato_vlog_at(int level, const char *file, int line, const char *format, va_list arguments)
{
	struct log_origin origin = { .file = file, .format = format, .line = line, .level = level };

	if (!RUBATO_LOG_WANTED_(level))
		return;
	if (RUBATO_LOG_CLOSED_())
		rubato_log_miss();
	else
		log_message(&origin, arguments);
}
