/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_TEXT_JSON_PARSE_H
#define RUBATO_TEXT_JSON_PARSE_H

#include <json.h>

/*
 * json_tokener_parse_ex() in strict mode, with these flags besides. Ask the tokener for the error.
 * Returns -ENOMEM or 0.
 */
int json_parse_strictly(struct json_tokener *tokener, int flags, const char *text, size_t length,
			struct json_object **root);

#endif
