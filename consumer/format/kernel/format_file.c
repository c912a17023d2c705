// SPDX-License-Identifier: MIT
#include "consumer/format/kernel/format_file.h"

#include <ctype.h>

#include "consumer/base/array.h"

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* Names of types are in lower case. */
static bool is_constant(const char *word)
{
	return isupper((u8)word[strspn(word, "_")]);
}

/*
 * Writes the value of `{ value, "name" }`. libtraceevent takes an unknown word in a sum for zero,
 * and passes one that stands alone through, so that is what becomes of such a value.
 */
static void expand_value(const struct kernel_words *words, const char *value, const char *end,
			 FILE *out)
{
	off_t start = ftello(out);

	while (value < end) {
		size_t length = strspn(value, WORD) ?: 1;
		const struct schema_symbol *known;

		if (!is_constant(value)) {
			fwrite(value, 1, length, out);
		} else if ((known = words->constant(words->context, value, length))) {
			fprintf(out, "%#llx", known->value);
		} else {
			fseeko(out, start, SEEK_SET);
			fputs("unknown", out);
			return;
		}
		value += length;
	}
}

static const char *skip_string(const char *at)
{
	for (at++; *at && *at != '"'; at++)
		at += at[0] == '\\' && at[1];
	return at + !!*at;
}

char *format_expand(const struct kernel_words *words, const char *format)
{
	const char *at = strstr(format, FORMAT_PRINT_START) ?: "", *copied = format;
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return NULL;
	while ((at = strpbrk(at, "\"{"))) {
		const char *end;

		if (*at == '"') {
			at = skip_string(at);
			continue;
		}
		at++;
		end = at + strcspn(at, ",;\"{}");
		if (*end != ',')
			continue;
		fwrite(copied, 1, at - copied, out);
		expand_value(words, at, end, out);
		copied = at = end;
	}
	fputs(copied, out);
	if (fclose(out))
		free(TAKE(text));
	return text;
}

/* A line is: 0xffffffff81234567 : "text" */
size_t format_list_strings(char *printk_formats, struct schema_symbol **strings)
{
	size_t count = 0;

	for (char *line; (line = strsep(&printk_formats, "\n"));) {
		char *text = strchr(line, '"'), *end = strrchr(line, '"');

		if (text == end || array_grow(strings, count, sizeof(**strings)))
			continue;
		*end = '\0';
		(*strings)[count++] = (struct schema_symbol){ text + 1, strtoull(line, NULL, 16) };
	}
	return count;
}
