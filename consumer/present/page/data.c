// SPDX-License-Identifier: MIT
#include "consumer/present/page/data.h"

#include <math.h>
#include <stdio.h>

#include "consumer/base/text/escape.h"

static char *begin_value(struct data *data, const char *key, size_t size)
{
	char *to = outbuf_reserve(data->out, size + (key ? strlen(key) : 0) + sizeof(",\"\":"));

	if (to && data->follows)
		*to++ = ',';
	if (to && key)
		to = put_literal(stpcpy(put_literal(to, "\""), key), "\":");
	data->follows = true;
	return to;
}

void data_markup(struct data *data, const void *bytes, size_t size)
{
	char *to = outbuf_reserve(data->out, size);

	if (to)
		outbuf_commit(data->out, put_bytes(to, bytes, size));
}

static void put_value(struct data *data, const char *key, const char *text, size_t length)
{
	char *to = begin_value(data, key, length);

	if (to)
		outbuf_commit(data->out, put_bytes(to, text, length));
}

void data_open(struct data *data, const char *key, char bracket)
{
	put_value(data, key, &bracket, 1);
	data->follows = false;
}

void data_close(struct data *data, char bracket)
{
	data_markup(data, &bracket, 1);
	data->follows = true;
}

void data_number(struct data *data, const char *key, s64 number)
{
	char *to = begin_value(data, key, OUTBUF_NUMBER_MAX);

	if (to)
		outbuf_commit(data->out, put_signed(to, number));
}

void data_real(struct data *data, const char *key, double number)
{
	char text[32];

	put_value(data, key, text, sprintf(text, "%.17g", isfinite(number) ? number : 0));
}

void data_text(struct data *data, const char *key, const void *bytes, size_t size)
{
	char *to = begin_value(data, key, ESCAPE_GROWTH * size + 2);
	const char *from = bytes, *end = from + size, *bracket;

	if (!to)
		return;
	*to++ = '"';
	for (; (bracket = memchr(from, '<', end - from)); from = bracket + 1)
		to = put_literal(escape_json(to, from, bracket - from), "\\u003c");
	outbuf_commit(data->out, put_literal(escape_json(to, from, end - from), "\""));
}

void data_string(struct data *data, const char *key, const char *text)
{
	if (text)
		data_text(data, key, text, strlen(text));
	else
		put_value(data, key, "null", strlen("null"));
}

void data_pack(struct data *data, u64 number)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	char *to = outbuf_reserve(data->out, OUTBUF_NUMBER_MAX);

	if (!to)
		return;
	for (; number >= 32; number >>= 5)
		*to++ = digits[32 | (number & 31)];
	*to = digits[number];
	outbuf_commit(data->out, to + 1);
}
