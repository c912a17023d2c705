// SPDX-License-Identifier: MIT
/*
 * In strict mode json-c 0.18 takes every byte above 127 for a control character, so it refuses a
 * name or path that is not ASCII. Such a text has its syntax checked with those bytes masked.
 */
#include "consumer/base/text/json_parse.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>

#include "consumer/base/cleanup.h"

static bool is_ascii(const char *text, size_t length)
{
	unsigned char all = 0;

	for (size_t i = 0; i < length; i++)
		all |= text[i];
	return isascii(all);
}

int json_parse_strictly(struct json_tokener *tokener, int flags, const char *text, size_t length,
			struct json_object **root)
{
	CLEANUP(free) char *masked = NULL;

	json_tokener_set_flags(tokener, flags | JSON_TOKENER_STRICT);
	if (!is_ascii(text, length)) {
		masked = malloc(length);
		if (!masked)
			return -ENOMEM;
		for (size_t i = 0; i < length; i++)
			masked[i] = isascii(text[i]) ? text[i] : '?';
		json_object_put(json_tokener_parse_ex(tokener, masked, length));
		if (json_tokener_get_error(tokener) != json_tokener_success) {
			*root = NULL;
			return 0;
		}
		json_tokener_reset(tokener);
		json_tokener_set_flags(tokener, flags);
	}
	*root = json_tokener_parse_ex(tokener, text, length);
	return 0;
}
