/* SPDX-License-Identifier: MIT */
/*
 * A group's key is a cell for each field. It does not depend on the class of the events or on the
 * trace being open, and two keys are the same exactly if their bytes are.
 */
#ifndef RUBATO_COUNT_KEY_H
#define RUBATO_COUNT_KEY_H

#include "consumer/analysis/count/question.h"

struct file;

/* In the order in which they sort. */
enum key_kind {
	KEY_NEGATIVE, /* an s64 */
	KEY_NATURAL, /* a u64 */
	KEY_TEXT,
	KEY_JSON, /* an array, or a number that is no integer */
	KEY_STACK, /* names from the innermost frame on, each with a NUL */
	KEY_FILE, /* a `struct file *` whose path the trace has yet to tell */
	KEY_NONE
};

/* A whole number of words, padded with zeroes. */
struct key_cell {
	u32 kind;
	u32 length;
	u64 data[];
};

static inline struct key_cell *key_next(const struct key_cell *cell)
{
	return (struct key_cell *)&cell->data[(cell->length + sizeof(u64) - 1) / sizeof(u64)];
}

/* A failure stays with the buffer, here and below. */
void key_put(struct outbuf *key, enum key_kind kind, const void *data, size_t length);
/* For anything but TERM_PATH. */
void key_put_term(struct outbuf *key, struct term_place place, const struct rubato_item *event,
		  const struct rubato_trace *trace, field_speller *spell);
/* How a person wants to see the same: a text, or none if the value will do. */
void key_put_look(struct outbuf *looks, struct term_place place, const struct rubato_item *event,
		  field_speller *spell);

/* Of an integer term. Returns false if the event has no value for it. */
bool term_read(struct term_place place, const struct rubato_item *event, u64 *value,
	       bool *negative);

int key_compare(const struct key_cell *a, const struct key_cell *b, size_t cells);

#endif
