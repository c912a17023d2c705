// SPDX-License-Identifier: MIT
#include <math.h>

#include "common/log/layout.h"
#include "consumer/format/log/template.h"

int log_template_new(const char *format, u8 long_size, struct log_template **result)
{
	struct rubato_format_cursor cursor = { .at = format };
	struct rubato_signature signature;
	struct rubato_conversion found;
	struct log_template *template;
	size_t most = 0;

	if (rubato_format_signature(format, &signature))
		return -EBADMSG;
	for (const char *at = format; (at = strchr(at, '%')); at++)
		most++;
	template = malloc(sizeof(*template) + most * sizeof(found));
	if (!template)
		return -ENOMEM;
	*template = (struct log_template){
		.format = format,
		.format_length = strlen(format),
		.signature = signature,
		.long_size = long_size,
	};
	while (rubato_format_next(&cursor, &found) > 0) {
		template->conversions[template->count++] = found;
		if (found.letter == 'd' || found.letter == 'i')
			template->signed_arguments |= 1U << found.argument;
		if (found.width_argument >= 0)
			template->signed_arguments |= 1U << found.width_argument;
		if (found.precision_argument >= 0)
			template->signed_arguments |= 1U << found.precision_argument;
	}
	*result = template;
	return 0;
}

struct input {
	const u8 *at, *end;
};

static bool take(struct input *input, void *value, size_t size)
{
	if (size > (size_t)(input->end - input->at))
		return false;
	memcpy(value, input->at, size);
	input->at += size;
	return true;
}

static bool take_integer(struct input *input, s64 *value, size_t size)
{
	s32 narrow = 0;
	bool taken;

	if (size == sizeof(*value))
		return take(input, value, sizeof(*value));
	taken = take(input, &narrow, sizeof(narrow));
	*value = narrow;
	return taken;
}

static bool take_string(struct input *input, union log_value *value)
{
	u32 length = 0;
	u8 byte = 0x80;

	for (int i = 0; byte & 0x80; i++) {
		if (i == RUBATO_FORMAT_LENGTH_MAX || !take(input, &byte, 1))
			return false;
		length |= (u32)(byte & 0x7f) << 7 * i;
	}
	value->string.bytes = length ? (const char *)input->at : NULL;
	length -= length != 0;
	if (length > (size_t)(input->end - input->at) || memchr(input->at, '\0', length))
		return false;
	value->string.length = length;
	input->at += length;
	return true;
}

static bool take_long_double(struct input *input, long double *value)
{
	struct rubato_log_long_double stored;

	if (!take(input, &stored, sizeof(stored)))
		return false;
	if (stored.flags & RUBATO_LOG_NAN)
		*value = NAN;
	else if (stored.flags & RUBATO_LOG_INFINITE)
		*value = INFINITY;
	else
		*value = ldexpl(stored.high + stored.low * 0x1p-64L, stored.exponent - 64);
	if (stored.flags & RUBATO_LOG_NEGATIVE)
		*value = -*value;
	return true;
}

static bool take_value(struct input *input, u8 type, u8 long_size, union log_value *value)
{
	switch (type) {
	case RUBATO_FORMAT_INT:
		return take_integer(input, &value->integer, sizeof(s32));
	case RUBATO_FORMAT_LONG:
	case RUBATO_FORMAT_POINTER:
		return take_integer(input, &value->integer, long_size);
	case RUBATO_FORMAT_LONG_LONG:
		return take_integer(input, &value->integer, sizeof(s64));
	case RUBATO_FORMAT_DOUBLE:
		return take(input, &value->real, sizeof(value->real));
	case RUBATO_FORMAT_LONG_DOUBLE:
		return take_long_double(input, &value->long_real);
	default:
		return take_string(input, value);
	}
}

int log_template_decode(const struct log_template *template, const u8 *bytes, size_t size,
			struct log_values *values)
{
	const struct rubato_signature *signature = &template->signature;
	struct input input = { bytes, bytes + size };

	for (int i = 0; i < signature->count; i++)
		if (!take_value(&input, signature->types[i], template->long_size,
				&values->arguments[i]))
			return -EBADMSG;
	if (signature->uses_errno && !take(&input, &values->error_number, sizeof(s32)))
		return -EBADMSG;
	return input.at - bytes;
}
