// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* A program's arguments, as a shell would take them. Each recorder includes this file. */
#include "common/command_line.h"

#ifdef __KERNEL__
#include <linux/ctype.h>
#else
#include <ctype.h>
#endif

/* As a word of its own, this says that the arguments go on. */
#define CUT "..."
#define QUOTE_IN_QUOTES "'\\''"
/* What may have to follow a byte: the closing quote, a space and the mark. */
#define ENDING_SIZE (sizeof("' " CUT) - 1)

struct line {
	char *at;
	char *end; /* leaves room for the ending */
};

static bool put(struct line *line, const char *bytes, size_t size)
{
	if (line->at + size > line->end)
		return false;
	memcpy(line->at, bytes, size);
	line->at += size;
	return true;
}

static bool needs_quotes(const char *word)
{
	for (const char *at = word; *at; at++)
		if (isascii(*at) && !isalnum(*at) && !strchr("%+,-./:=@_", *at))
			return true;
	return !*word || !strcmp(word, CUT);
}

/* Returns false if not all of it fits. What is written is a whole word even then. */
static bool put_word(struct line *line, const char *word)
{
	bool quoted = needs_quotes(word);
	bool fits = true;

	/* A word that begins with the mark must not be cut down to it. */
	if (line->at + sizeof(CUT) > line->end)
		return false;
	if (quoted)
		*line->at++ = '\'';
	for (; fits && *word; word++)
		fits = *word == '\'' ? put(line, QUOTE_IN_QUOTES, strlen(QUOTE_IN_QUOTES)) :
				       put(line, word, 1);
	if (quoted)
		*line->at++ = '\'';
	return fits;
}

u32 rubato_command_line(char *text, const char *words, size_t size, bool goes_on)
{
	struct line line = { text, text + RUBATO_ARGS_MAX - ENDING_SIZE };
	bool fits = true;

	for (size_t at = 0; fits && at < size; at += strlen(words + at) + 1) {
		char *before = line.at;

		fits = put_word(&line, words + at);
		if (line.at != before)
			*line.at++ = ' ';
	}
	if (!fits || goes_on) {
		memcpy(line.at, CUT, sizeof(CUT));
		return line.at - text + strlen(CUT);
	}
	if (line.at != text)
		line.at--;
	*line.at = '\0';
	return line.at - text;
}
