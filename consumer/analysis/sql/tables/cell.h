/* SPDX-License-Identifier: MIT */
/* One value of a row, and the compact form in which rows are kept. */
#ifndef RUBATO_TABLES_CELL_H
#define RUBATO_TABLES_CELL_H

#include "consumer/base/text/outbuf.h"

enum sql_kind {
	SQL_NULL, /* of a column: its values are of several kinds */
	SQL_INTEGER,
	SQL_REAL,
	SQL_TEXT,
	SQL_BLOB /* only in results */
};

struct sql_cell {
	enum sql_kind kind;
	u32 length; /* of the text, which need not end in a NUL and holds none in a table */
	union {
		s64 integer;
		double real;
		const char *text;
	};
};

static inline struct sql_cell sql_integer(s64 value)
{
	return (struct sql_cell){ SQL_INTEGER, .integer = value };
}

static inline struct sql_cell sql_integer_if(bool is_known, s64 value)
{
	return (struct sql_cell){ is_known ? SQL_INTEGER : SQL_NULL, .integer = value };
}

/* A CPU or a task's number, for which -1 is none. */
static inline struct sql_cell sql_id(s64 value)
{
	return sql_integer_if(value >= 0, value);
}

/* Both accept NULL. */
static inline struct sql_cell sql_text(const void *text, size_t length)
{
	return (struct sql_cell){ text ? SQL_TEXT : SQL_NULL, length, .text = text };
}

static inline struct sql_cell sql_string(const char *text)
{
	return sql_text(text, text ? strlen(text) : 0);
}

/*
 * A packed cell is a tag and its bytes. Those of NULLs, integers and texts compare under memcmp()
 * as SQL compares their values, and none is the start of another.
 */
enum {
	PACKED_NULL,
	PACKED_NEGATIVE = 0x0f, /* less the number of its bytes */
	PACKED_NATURAL, /* plus the same */
	PACKED_REAL = 0x20,
	PACKED_TEXT
};

static inline char *put_packed_integer(char *to, s64 value)
{
	u64 magnitude = value < 0 ? ~value : value;
	int size = magnitude ? sizeof(u64) - __builtin_clzll(magnitude) / 8 : 0;

	*to++ = (char)(value < 0 ? PACKED_NEGATIVE - size : PACKED_NATURAL + size);
	while (size--)
		*to++ = (char)((u64)value >> 8 * size);
	return to;
}

/* If memory is short, that fails the buffer. */
static inline void sql_pack(struct outbuf *packed, const struct sql_cell *cell)
{
	char *to = outbuf_reserve(packed, cell->length);

	if (unlikely(!to))
		return;
	if (cell->kind == SQL_INTEGER) {
		to = put_packed_integer(to, cell->integer);
	} else if (cell->kind == SQL_TEXT) {
		*to++ = PACKED_TEXT;
		to = put_bytes(to, cell->text, cell->length);
		*to++ = '\0';
	} else if (cell->kind == SQL_REAL) {
		*to++ = PACKED_REAL;
		to = put_bytes(to, &cell->real, sizeof(cell->real));
	} else {
		*to++ = PACKED_NULL;
	}
	outbuf_commit(packed, to);
}

/* Returns where the next one starts. A text stays where it is. */
static inline const char *sql_unpack(const char *at, struct sql_cell *cell)
{
	int tag = (u8)*at++;
	bool is_negative = tag <= PACKED_NEGATIVE;
	u64 bits = is_negative ? ~0ULL : 0;

	if (tag == PACKED_NULL) {
		*cell = (struct sql_cell){ SQL_NULL };
		return at;
	}
	if (tag == PACKED_TEXT) {
		*cell = sql_string(at);
		return at + cell->length + 1;
	}
	if (tag == PACKED_REAL) {
		*cell = (struct sql_cell){ SQL_REAL };
		memcpy(&cell->real, at, sizeof(cell->real));
		return at + sizeof(cell->real);
	}
	for (int size = is_negative ? PACKED_NEGATIVE - tag : tag - PACKED_NATURAL; size; size--)
		bits = bits << 8 | (u8)*at++;
	*cell = sql_integer((s64)bits);
	return at;
}

#endif
