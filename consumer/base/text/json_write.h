/* SPDX-License-Identifier: MIT */
/*
 * The JSON writer. It writes as it goes, and sees to commas, quotes and escapes. Each value is a
 * member of the open object or, with a NULL key, an element of the open array.
 */
#ifndef RUBATO_TEXT_JSON_WRITE_H
#define RUBATO_TEXT_JSON_WRITE_H

#include <stdio.h>

#include "consumer/base/text/escape.h"
#include "consumer/base/text/outbuf.h"

/* Start with { .out = ... }. */
struct json {
	struct outbuf *out; /* keeps the first failure */
	bool spaced; /* after commas and colons */
	bool in_html; /* it has no '<', so nothing in it can end the element that holds it */
	bool stored; /* invalid UTF-8 is kept: see escape_stored_json() */
	bool needs_comma;
	bool needs_line;
};

/* A writer into memory, for json_print(). It lasts as long as the enclosing block. */
#define JSON_IN_MEMORY ((struct json){ .out = &(struct outbuf){ .fd = -1 } })

/* Prints what was gathered as a line, and frees it. A failure to write stays with the file. */
int json_print(struct json *json, FILE *file);

void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);
/* The next value starts a line. */
void json_new_line(struct json *json);

void json_null(struct json *json, const char *key);
void json_flag(struct json *json, const char *key, bool flag);
void json_unsigned(struct json *json, const char *key, u64 number);
void json_signed(struct json *json, const char *key, s64 number);
/* Null unless it is known. */
void json_optional(struct json *json, const char *key, u64 number, bool known);
/* With so many decimals, or with JSON_EXACT all that a double has. Null unless it is finite. */
#define JSON_EXACT (-1)
void json_real(struct json *json, const char *key, double number, int decimals);
/* Null for NULL. */
void json_string(struct json *json, const char *key, const char *text);
void json_bytes(struct json *json, const char *key, const void *bytes, size_t size);

/*
 * For the lines of which there are millions: they reserve their room once, and have their keys
 * ready. This takes at most ESCAPE_GROWTH * size + 4 bytes, and gives null for NULL.
 */
static inline char *put_json_string(char *to, const void *bytes, size_t size)
{
	if (!bytes)
		return put_literal(to, "null");
	to = escape_json(put_literal(to, "\""), bytes, size);
	return put_literal(to, "\"");
}

#endif
