// SPDX-License-Identifier: GPL-2.0-only
/*
 * rubato_printk(). Each record carries its format, so it reads the same after its module is gone,
 * in any chunk or snapshot, and from a crash dump.
 */
#include <linux/err.h>
#include <linux/kernel.h>
#include <linux/module.h>

#include "common/log/format.c"
#include "kmod/core/event.h"
#include "kmod/rubato.h"

#define RECORD_MAX 640 /* on the stack, in any context */
#define FILE_MAX 64

struct record {
	u8 bytes[RECORD_MAX];
	size_t size; /* past RECORD_MAX if something did not fit */
};

static void put(struct record *record, const void *bytes, size_t size)
{
	if (record->size + size <= RECORD_MAX)
		memcpy(record->bytes + record->size, bytes, size);
	record->size += size;
}

static s64 take_integer(const struct rubato_conversion *conversion, va_list *arguments)
{
	bool is_signed = conversion->letter == 'd' || conversion->letter == 'i';

	if (conversion->type == RUBATO_FORMAT_LONG_LONG)
		return va_arg(*arguments, long long);
	if (conversion->type == RUBATO_FORMAT_LONG)
		return is_signed ? (s64)va_arg(*arguments, long) :
				   (s64)va_arg(*arguments, unsigned long);
	return is_signed ? (s64)va_arg(*arguments, int) : (s64)va_arg(*arguments, unsigned int);
}

#define STRINGS_MAX 8

struct strings {
	const char *bytes[STRINGS_MAX];
	size_t lengths[STRINGS_MAX];
	int count;
};

/* Returns false for what only the kernel's own printf can show: any %p, or a bad pointer. */
static bool put_arguments(struct record *record, struct rubato_conversion *found,
			  struct strings *strings, va_list *arguments)
{
	const char *string;
	s64 value;

	if (found->width_argument >= 0) {
		value = va_arg(*arguments, int);
		put(record, &value, sizeof(value));
	}
	if (found->precision_argument >= 0) {
		value = found->precision = va_arg(*arguments, int);
		put(record, &value, sizeof(value));
		/* The kernel takes a negative precision for zero, and C for none. */
		if (value < 0)
			return false;
	}
	if (found->type == RUBATO_FORMAT_STRING) {
		string = va_arg(*arguments, const char *);
		if ((unsigned long)string < PAGE_SIZE || IS_ERR(string) ||
		    strings->count == STRINGS_MAX)
			return false;
		value = strnlen(string, min_t(unsigned int, found->precision, RECORD_MAX));
		strings->bytes[strings->count] = string;
		strings->lengths[strings->count++] = value;
	} else if (found->type >= RUBATO_FORMAT_INT && found->type <= RUBATO_FORMAT_LONG_LONG) {
		value = take_integer(found, arguments);
	} else {
		return found->letter == '%';
	}
	put(record, &value, sizeof(value));
	return true;
}

static bool put_raw(struct record *record, const char *format, va_list *arguments)
{
	struct rubato_format_cursor cursor = { .at = format };
	struct rubato_conversion found;
	struct strings strings;
	size_t count_at, strings_at;
	u16 count = 0;
	int result;

	strings.count = 0;
	put(record, "", 1);
	put(record, format, strlen(format) + 1);
	count_at = record->size;
	put(record, &count, sizeof(count));
	while ((result = rubato_format_next(&cursor, &found)))
		if (result < 0 || cursor.positional ||
		    !put_arguments(record, &found, &strings, arguments))
			return false;
	strings_at = record->size;
	for (int i = 0; i < strings.count; i++)
		put(record, strings.bytes[i], strings.lengths[i]);
	put(record, "", 1);
	/* A string that has shrunk since it was measured would end the field early. */
	if (record->size > RECORD_MAX ||
	    strlen((char *)record->bytes + strings_at) != record->size - strings_at - 1)
		return false;
	count = cursor.next_argument;
	memcpy(record->bytes + count_at, &count, sizeof(count));
	return true;
}

static __printf(2, 0) void put_text(struct record *record, const char *format, va_list arguments)
{
	/* The format's NUL, no arguments and no strings. */
	static const u8 rest[1 + sizeof(u16) + 1];
	size_t room = RECORD_MAX - record->size - sizeof(rest);
	char *text = (char *)record->bytes + record->size;
	struct rubato_signature signature;

	if (rubato_format_signature(format, &signature) == -EPERM)
		scnprintf(text, room, "(%%n refused) %s", format);
	else
		vscnprintf(text, room, format, arguments);
	record->size += strlen(text) + 1;
	/* A reader would take an empty message for one that is still to be made from the format. */
	if (*text)
		put(record, format, strnlen(format, RECORD_MAX - record->size - sizeof(rest)));
	put(record, rest, sizeof(rest));
}

static const struct rubato_event *event_of(const struct rubato_trace *trace)
{
	return &trace->marks[RUBATO_ID_PRINTK - RUBATO_ID_MARK];
}

static noinline __printf(4, 0) void write_message(bool as_text, const char *file, u32 line,
						  const char *format, va_list arguments)
{
	struct rubato_trace *trace;
	struct record record;
	size_t message_at;
	va_list again;

	record.size = 0;
	file = kbasename(file);
	put(&record, file, strnlen(file, FILE_MAX));
	put(&record, "", 1);
	put(&record, &line, sizeof(line));
	message_at = record.size;
	va_copy(again, arguments);
	if (as_text || !put_raw(&record, format, &again)) {
		record.size = message_at;
		put_text(&record, format, arguments);
	}
	va_end(again);
	rubato_for_each_trace(trace)
		if (rubato_trace_is_running(trace))
			rubato_event_write(event_of(trace), record.bytes, record.size, NULL, false);
}

void rubato_vprintk_at(const char *file, unsigned int line, const char *format, va_list arguments)
{
	bool wanted = false, as_text = false;
	struct rubato_trace *trace;

	preempt_disable_notrace();
	rubato_for_each_trace(trace) {
		const struct rubato_event *event = event_of(trace);

		if (!rubato_trace_is_running(trace))
			continue;
		wanted = true;
		as_text |= event->needs_text;
	}
	if (wanted)
		write_message(as_text, file, line, format, arguments);
	preempt_enable_notrace();
}
EXPORT_SYMBOL_GPL(rubato_vprintk_at);

void rubato_printk_at(const char *file, unsigned int line, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	rubato_vprintk_at(file, line, format, arguments);
	va_end(arguments);
}
EXPORT_SYMBOL_GPL(rubato_printk_at);
