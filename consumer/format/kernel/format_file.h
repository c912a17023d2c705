/* SPDX-License-Identifier: MIT */
/* The text in which the kernel describes an event, and the words in it that it does not explain. */
#ifndef RUBATO_KERNEL_FORMAT_FILE_H
#define RUBATO_KERNEL_FORMAT_FILE_H

#include <event-parse.h>

#include "consumer/format/schema/schema.h"

/* The fields end here. */
#define FORMAT_PRINT_START "\nprint fmt: "

struct kernel_words {
	/* An enum's constant, or NULL. */
	const struct schema_symbol *(*constant)(void *context, const char *word, int length);
	/* The strings that events may store by address. */
	const struct schema_symbol *(*strings)(void *context, u32 *count);
	void *context;
};

/*
 * Copies a format file, with numbers for the enum constants in its lists of symbols. The caller
 * frees the result, which is NULL if memory is short.
 */
char *format_expand(const struct kernel_words *words, const char *format);

/* Returns how many there are. They point into the text; the caller frees the array. */
size_t format_list_strings(char *printk_formats, struct schema_symbol **strings);

DEFINE_CLEANUP(struct tep_handle *, tep_free)

#endif
