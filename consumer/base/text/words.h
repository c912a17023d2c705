/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_TEXT_WORDS_H
#define RUBATO_TEXT_WORDS_H

#include <stdbool.h>
#include <string.h>

/* `names` has a space on both sides of each. */
static inline bool name_is_among(const char *name, const char *names)
{
	size_t length = strlen(name);

	for (const char *at = names; length && (at = strstr(at + 1, name));)
		if (at[-1] == ' ' && at[length] == ' ')
			return true;
	return false;
}

#endif
