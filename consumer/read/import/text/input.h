/* SPDX-License-Identifier: MIT */
/* A file's lines, without their ends. It may be UTF-16, or compressed as `atrace -z` does it. */
#ifndef RUBATO_TEXT_INPUT_H
#define RUBATO_TEXT_INPUT_H

#include "common/types.h"
#include "consumer/base/cleanup.h"

#define LINE_SIZE_MAX 65536

struct text_line {
	const char *text; /* with a NUL after it, and valid until the next line */
	u64 number; /* from 1 */
	bool is_garbled; /* it has a NUL, or is too long */
	bool is_unended; /* the file ends in it */
};

struct text_input;

/* The file stays the caller's. NULL if memory is short. */
struct text_input *text_input_new(FILE *file);
void text_input_free(struct text_input *input);
DEFINE_CLEANUP(struct text_input *, text_input_free)

/* What is coming, for a look ahead: up to LINE_SIZE_MAX bytes and a NUL. */
const char *text_input_peek(const struct text_input *input);
bool text_input_next(struct text_input *input, struct text_line *line);
/* Why they have ended before the file, as a phrase; or NULL. */
const char *text_input_trouble(const struct text_input *input);

#endif
