// SPDX-License-Identifier: MIT
#include "consumer/base/text/json_write.h"

#include <float.h>
#include <math.h>

#define PUNCTUATION_MAX 16
#define REAL_MAX (DBL_MAX_10_EXP + 32)

static char *put_string(char *to, const struct json *json, const char *from, size_t size)
{
	char *(*escape)(char *, const void *, size_t) = json->stored ? escape_stored_json :
								       escape_json;
	const char *end = from + size, *bracket;

	*to++ = '"';
	while (json->in_html && (bracket = memchr(from, '<', end - from))) {
		to = put_literal(escape(to, from, bracket - from), "\\u003c");
		from = bracket + 1;
	}
	return put_literal(escape(to, from, end - from), "\"");
}

/* Writes all that comes before a value of at most `size` bytes. NULL on failure. */
static char *begin_value(struct json *json, const char *key, size_t size)
{
	size_t key_size = key ? strlen(key) : 0;
	char *to = outbuf_reserve(json->out, PUNCTUATION_MAX + ESCAPE_GROWTH * key_size + size);

	if (!to)
		return NULL;
	if (json->needs_comma)
		*to++ = ',';
	if (json->needs_line)
		*to++ = '\n';
	else if (json->needs_comma && json->spaced)
		*to++ = ' ';
	if (key)
		to = stpcpy(put_string(to, json, key, key_size), json->spaced ? ": " : ":");
	json->needs_comma = true;
	json->needs_line = false;
	return to;
}

static void put_word(struct json *json, const char *key, const char *word)
{
	char *to = begin_value(json, key, strlen(word));

	if (to)
		outbuf_commit(json->out, stpcpy(to, word));
}

int json_print(struct json *json, FILE *file)
{
	int ret = json->out->failure;

	if (!ret) {
		fwrite(json->out->data, 1, json->out->length, file);
		putc('\n', file);
	}
	outbuf_release(json->out);
	return ret;
}

void json_open(struct json *json, const char *key, char bracket)
{
	put_word(json, key, (char[]){ bracket, '\0' });
	json->needs_comma = false;
}

void json_close(struct json *json, char bracket)
{
	outbuf_append(json->out, &bracket, 1);
	json->needs_comma = true;
}

void json_new_line(struct json *json)
{
	json->needs_line = true;
}

void json_null(struct json *json, const char *key)
{
	put_word(json, key, "null");
}

void json_flag(struct json *json, const char *key, bool flag)
{
	put_word(json, key, flag ? "true" : "false");
}

void json_unsigned(struct json *json, const char *key, u64 number)
{
	char *to = begin_value(json, key, OUTBUF_NUMBER_MAX);

	if (to)
		outbuf_commit(json->out, put_unsigned(to, number));
}

void json_signed(struct json *json, const char *key, s64 number)
{
	char *to = begin_value(json, key, OUTBUF_NUMBER_MAX);

	if (to)
		outbuf_commit(json->out, put_signed(to, number));
}

void json_optional(struct json *json, const char *key, u64 number, bool known)
{
	if (known)
		json_unsigned(json, key, number);
	else
		json_null(json, key);
}

void json_real(struct json *json, const char *key, double number, int decimals)
{
	char text[REAL_MAX];

	if (decimals == JSON_EXACT)
		snprintf(text, sizeof(text), "%.*g", DBL_DECIMAL_DIG, number);
	else
		snprintf(text, sizeof(text), "%.*f", decimals, number);
	put_word(json, key, isfinite(number) ? text : "null");
}

void json_bytes(struct json *json, const char *key, const void *bytes, size_t size)
{
	char *to = begin_value(json, key, ESCAPE_GROWTH * size);

	if (to)
		outbuf_commit(json->out, put_string(to, json, bytes, size));
}

void json_string(struct json *json, const char *key, const char *text)
{
	if (text)
		json_bytes(json, key, text, strlen(text));
	else
		json_null(json, key);
}
