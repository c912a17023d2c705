// SPDX-License-Identifier: MIT
#include <locale.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/param.h>

#include "consumer/format/log/template.h"

/* What one number can take beside its width or precision: the digits of the largest long double. */
#define NUMBER_MAX 5000

static int reserve(struct log_text *text, size_t more)
{
	size_t capacity;
	char *bytes;

	if (likely(text->length + more < text->capacity))
		return 0;
	capacity = MAX(2 * text->capacity, text->length + more + 256);
	bytes = realloc(text->bytes, capacity);
	if (!bytes)
		return -ENOMEM;
	text->bytes = bytes;
	text->capacity = capacity;
	return 0;
}

int log_text_append(struct log_text *text, const void *bytes, size_t length)
{
	if (reserve(text, length))
		return -ENOMEM;
	memcpy(text->bytes + text->length, bytes, length);
	text->length += length;
	text->bytes[text->length] = '\0';
	return 0;
}

static int put_padded(struct log_text *text, const struct rubato_conversion *conversion, char pad,
		      const char *bytes, size_t length)
{
	size_t width = MAX(length, (size_t)conversion->width);
	char *at;

	if (reserve(text, width))
		return -ENOMEM;
	at = text->bytes + text->length;
	if (width > length)
		memset(at, pad, width);
	memcpy(conversion->flags & RUBATO_FORMAT_LEFT ? at : at + width - length, bytes, length);
	text->length += width;
	return 0;
}

static int put_string(struct log_text *text, const struct rubato_conversion *conversion,
		      const char *bytes, size_t length)
{
	if (conversion->precision >= 0)
		length = MIN(length, (size_t)conversion->precision);
	return put_padded(text, conversion, ' ', bytes, length);
}

static int put_null(struct log_text *text, const struct rubato_conversion *conversion)
{
	static const char null[] = "(null)";
	size_t length = sizeof(null) - 1;

	/* glibc writes all of it or nothing. */
	return put_string(text, conversion, null,
			  (size_t)conversion->precision < length ? 0 : length);
}

static int put_error(struct log_text *text, const struct rubato_conversion *conversion, int number)
{
	char buffer[128];
	const char *description = strerror_r(number, buffer, sizeof(buffer));

	return put_string(text, conversion, description, strlen(description));
}

/* The variable arguments are the width, the precision and a value that suits `modifier`. */
static int put_by_libc(struct log_text *text, const struct rubato_conversion *conversion,
		       const char *modifier, ...)
{
	size_t most = conversion->width + MAX(conversion->precision, 0) + NUMBER_MAX;
	char format[sizeof("%" RUBATO_FORMAT_FLAGS "*.*llx")], *at = format;
	va_list arguments;
	int length;

	if (reserve(text, most))
		return -ENOMEM;
	*at++ = '%';
	for (int i = 0; RUBATO_FORMAT_FLAGS[i]; i++)
		if (conversion->flags & 1U << i)
			*at++ = RUBATO_FORMAT_FLAGS[i];
	at = stpcpy(stpcpy(at, "*.*"), modifier);
	*at++ = conversion->letter;
	*at = '\0';
	va_start(arguments, modifier);
	length = vsnprintf(text->bytes + text->length, most, format, arguments);
	va_end(arguments);
	if (length < 0 || length >= most)
		return -ENOMEM;
	text->length += length;
	return 0;
}

#define PUT_BY_LIBC(text, conversion, modifier, value) \
	put_by_libc(text, conversion, modifier, (conversion)->width, (conversion)->precision, value)

/* A library's caller may have set a locale with another decimal point. */
static int put_real(struct log_text *text, const struct rubato_conversion *conversion,
		    const union log_value *value)
{
	locale_t plain = newlocale(LC_ALL_MASK, "C", NULL), saved;
	int error;

	if (!plain)
		return -ENOMEM;
	saved = uselocale(plain);
	if (conversion->type == RUBATO_FORMAT_DOUBLE)
		error = PUT_BY_LIBC(text, conversion, "", value->real);
	else
		error = PUT_BY_LIBC(text, conversion, "L", value->long_real);
	uselocale(saved);
	freelocale(plain);
	return error;
}

/* The commonest conversions, several times faster than printf does them. */
static int put_plain_integer(struct log_text *text, const struct rubato_conversion *conversion,
			     u64 value, bool negative)
{
	char digits[24], *end = digits + sizeof(digits), *at = end;

	if (conversion->letter == 'x') {
		do
			*--at = "0123456789abcdef"[value % 16];
		while (value /= 16);
	} else {
		do
			*--at = '0' + value % 10;
		while (value /= 10);
	}
	if (negative)
		*--at = '-';
	return put_padded(text, conversion, conversion->flags == RUBATO_FORMAT_ZERO ? '0' : ' ', at,
			  end - at);
}

static int put_integer(struct log_text *text, const struct rubato_conversion *conversion, u64 value,
		       u8 long_size)
{
	bool is_signed = conversion->letter == 'd' || conversion->letter == 'i', negative;
	int unused = 0;

	if (conversion->type == RUBATO_FORMAT_INT)
		unused = 64 - (32 >> conversion->shorts);
	else if (conversion->type == RUBATO_FORMAT_LONG)
		unused = 64 - 8 * long_size;
	value = is_signed ? (u64)((s64)(value << unused) >> unused) : value << unused >> unused;
	negative = is_signed && (s64)value < 0;
	if (conversion->precision >= 0 || conversion->letter == 'o' || conversion->letter == 'X' ||
	    conversion->flags & ~(RUBATO_FORMAT_LEFT | (negative ? 0 : RUBATO_FORMAT_ZERO)))
		return PUT_BY_LIBC(text, conversion, "ll", value);
	return put_plain_integer(text, conversion, negative ? -value : value, negative);
}

static int put_pointer(struct log_text *text, struct rubato_conversion *conversion, u64 value,
		       u8 long_size)
{
	if (long_size == sizeof(u32))
		value = (u32)value;
	if (value == (uintptr_t)value)
		return PUT_BY_LIBC(text, conversion, "", (void *)(uintptr_t)value);
	/* Wider than this machine's own. */
	conversion->flags |= RUBATO_FORMAT_ALTERNATE;
	conversion->letter = 'x';
	return PUT_BY_LIBC(text, conversion, "ll", value);
}

static void resolve_amounts(struct rubato_conversion *conversion, const struct log_values *values)
{
	s64 width = conversion->width;

	if (conversion->width_argument >= 0)
		width = values->arguments[conversion->width_argument].integer;
	if (width < 0)
		conversion->flags |= RUBATO_FORMAT_LEFT;
	conversion->width = MIN(llabs(width), LOG_FIELD_MAX);
	if (conversion->precision_argument >= 0)
		conversion->precision = values->arguments[conversion->precision_argument].integer;
	if (conversion->precision < 0)
		conversion->precision = -1;
	else if (conversion->letter != 's')
		conversion->precision = MIN(conversion->precision, LOG_FIELD_MAX);
}

static int put_conversion(struct log_text *text, struct rubato_conversion conversion,
			  const struct log_values *values, u8 long_size)
{
	const union log_value *value = &values->arguments[MAX(conversion.argument, 0)];

	resolve_amounts(&conversion, values);
	switch (conversion.letter) {
	case '%':
		return log_text_append(text, "%", 1);
	case 'm':
		return put_error(text, &conversion, values->error_number);
	case 'c':
		return put_padded(text, &conversion, ' ', &(char){ value->integer }, 1);
	case 's':
		if (!value->string.bytes)
			return put_null(text, &conversion);
		return put_string(text, &conversion, value->string.bytes, value->string.length);
	case 'p':
		return put_pointer(text, &conversion, value->integer, long_size);
	default:
		if (conversion.type >= RUBATO_FORMAT_DOUBLE)
			return put_real(text, &conversion, value);
		return put_integer(text, &conversion, value->integer, long_size);
	}
}

int log_template_render(const struct log_template *template, const struct log_values *values,
			struct log_text *text)
{
	size_t limit = text->length + LOG_TEXT_MAX;
	const char *at = template->format;
	int error;

	for (size_t i = 0; i < template->count && text->length < limit; i++) {
		const struct rubato_conversion *conversion = &template->conversions[i];

		error = log_text_append(text, at, conversion->start - at);
		if (!error)
			error = put_conversion(text, *conversion, values, template->long_size);
		if (error)
			return error;
		at = conversion->end;
	}
	error = log_text_append(text, at, template->format + template->format_length - at);
	if (!error && text->length > limit) {
		text->length = limit;
		text->bytes[limit] = '\0';
	}
	return error;
}
