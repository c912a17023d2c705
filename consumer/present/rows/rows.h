/* SPDX-License-Identifier: MIT */
/*
 * A table of answers, written as it comes: aligned for a terminal, as a JSON array of objects, or
 * as CSV. Names and strings may be anybody's. They cannot move a cursor or become a formula.
 */
#ifndef RUBATO_ROWS_ROWS_H
#define RUBATO_ROWS_ROWS_H

#include "consumer/base/cleanup.h"
#include "consumer/base/text/outbuf.h"

enum rows_format {
	ROWS_TEXT,
	ROWS_JSON,
	ROWS_CSV
};

extern const char *const rows_format_names[]; /* ends with NULL */

enum rows_kind {
	ROWS_NULL,
	ROWS_SIGNED,
	ROWS_UNSIGNED,
	ROWS_REAL,
	ROWS_STRING,
	ROWS_BYTES, /* written as a string of hexadecimal digits */
	ROWS_NESTED /* JSON that the caller has made; a string in the other formats */
};

struct rows_cell {
	enum rows_kind kind;
	union {
		s64 integer;
		u64 natural;
		double real;
	};
	/* The string or the bytes. For any other kind, if set, what text shows in its place. */
	const char *text;
	size_t length;
};

struct rows;

/* It keeps `names`. NULL if memory is short. */
struct rows *rows_new(enum rows_format format, const char *const *names, size_t columns,
		      struct outbuf *output);
void rows_free(struct rows *rows);
DEFINE_CLEANUP(struct rows *, rows_free)

/*
 * Each of these returns the output's failure. Text holds back up to 1,000 rows, to make the
 * columns fit them.
 */
int rows_put(struct rows *rows, const struct rows_cell *cells);
/* A line of its own after the last row. Only text has it. */
int rows_put_line(struct rows *rows, const char *text, size_t length);
/* Writes out all that has been put. More may follow. */
int rows_flush(struct rows *rows);
int rows_end(struct rows *rows);

#endif
