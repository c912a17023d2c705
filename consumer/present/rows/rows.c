// SPDX-License-Identifier: MIT
#include "consumer/present/rows/rows.h"

#include <float.h>
#include <math.h>
#include <sys/param.h>

#include "consumer/base/text/json_write.h"

#define HELD_ROWS_MAX 1000
#define HELD_BYTES_MAX (1U << 20)
#define WIDTH_MAX 60 /* a longer cell pushes the rest of its row along */
#define GUTTER 2
#define NUMBER_MAX 32

const char *const rows_format_names[] = { "text", "json", "csv", NULL };

struct column {
	size_t width;
	bool has_strings; /* so it is aligned to the left */
};

/* Stands before each escaped text that is held back. */
struct held {
	size_t size;
	bool is_line;
};

struct rows {
	enum rows_format format;
	const char *const *names;
	size_t column_count;
	struct outbuf *output;
	bool begun; /* the names, or the opening bracket, are written */
	struct outbuf held;
	size_t held_rows;
	struct column columns[];
};

struct rows *rows_new(enum rows_format format, const char *const *names, size_t columns,
		      struct outbuf *output)
{
	struct rows *rows = calloc(1, sizeof(*rows) + columns * sizeof(*rows->columns));

	if (rows)
		*rows = (struct rows){ format, names, columns, output, .held = { .fd = -1 } };
	return rows;
}

void rows_free(struct rows *rows)
{
	if (rows)
		outbuf_release(&rows->held);
	free(rows);
}

/* Cells */

static bool is_string(const struct rows_cell *cell)
{
	return cell->kind >= ROWS_STRING;
}

static size_t cell_size(const struct rows_cell *cell)
{
	return NUMBER_MAX + ESCAPE_GROWTH * cell->length;
}

static struct rows_cell name_cell(const struct rows *rows, size_t column)
{
	const char *name = rows->names[column];

	return (struct rows_cell){ ROWS_STRING, .text = name, .length = strlen(name) };
}

/* As short as reads back the same, and never like an integer. */
static char *put_real(char *to, double real)
{
	int length = snprintf(to, NUMBER_MAX, "%.*g", DBL_DIG, real);

	for (int digits = DBL_DIG + 1; digits <= DBL_DECIMAL_DIG && strtod(to, NULL) != real;)
		length = snprintf(to, NUMBER_MAX, "%.*g", digits++, real);
	return strpbrk(to, ".en") ? to + length : put_literal(to + length, ".0");
}

static char *put_value(char *to, const struct rows_cell *cell,
		       char *(*escape)(char *to, const void *bytes, size_t size))
{
	switch (cell->kind) {
	case ROWS_NULL:
		return to;
	case ROWS_SIGNED:
		return put_signed(to, cell->integer);
	case ROWS_UNSIGNED:
		return put_unsigned(to, cell->natural);
	case ROWS_REAL:
		return put_real(to, cell->real);
	case ROWS_BYTES:
		for (size_t i = 0; i < cell->length; i++)
			to += sprintf(to, "%02x", (u8)cell->text[i]);
		return to;
	default:
		return escape(to, cell->text, cell->length);
	}
}

static char *put_quoted(char *to, const struct rows_cell *cell,
			char *(*escape)(char *to, const void *bytes, size_t size))
{
	if (!is_string(cell))
		return put_value(to, cell, escape);
	return put_literal(put_value(put_literal(to, "\""), cell, escape), "\"");
}

/* JSON and CSV */

static char *put_json_value(char *to, const struct rows_cell *cell)
{
	if (cell->kind == ROWS_NULL || (cell->kind == ROWS_REAL && !isfinite(cell->real)))
		return put_literal(to, "null");
	if (cell->kind == ROWS_NESTED)
		return put_bytes(to, cell->text, cell->length);
	return put_quoted(to, cell, escape_json);
}

static void write_json_row(struct rows *rows, const struct rows_cell *cells)
{
	outbuf_append(rows->output, rows->begun ? ",\n{" : "[\n{", 3);
	rows->begun = true;
	for (size_t c = 0; c < rows->column_count; c++) {
		struct rows_cell name = name_cell(rows, c);
		char *to = outbuf_reserve(rows->output, cell_size(&name) + cell_size(&cells[c]));

		if (!to)
			return;
		*to = ',';
		to = put_literal(put_json_value(to + !!c, &name), ":");
		outbuf_commit(rows->output, put_json_value(to, &cells[c]));
	}
	outbuf_append(rows->output, "}", 1);
}

/* With no cells, it writes the names. */
static void write_csv_row(struct rows *rows, const struct rows_cell *cells)
{
	for (size_t c = 0; c < rows->column_count; c++) {
		struct rows_cell cell = cells ? cells[c] : name_cell(rows, c);
		char *to = outbuf_reserve(rows->output, cell_size(&cell));

		if (!to)
			return;
		*to = ',';
		outbuf_commit(rows->output, put_quoted(to + !!c, &cell, escape_csv));
	}
	outbuf_append(rows->output, "\n", 1);
}

static void begin_csv(struct rows *rows)
{
	if (!rows->begun)
		write_csv_row(rows, NULL);
	rows->begun = true;
}

/* Text */

static size_t characters(const char *text, size_t size)
{
	size_t count = 0;

	for (size_t i = 0; i < size; i++)
		count += (text[i] & 0xc0) != 0x80;
	return count;
}

/* Without a column, it is a line. */
static void hold(struct outbuf *held, const struct rows_cell *cell, struct column *column)
{
	char *start = outbuf_reserve(held, sizeof(struct held) + cell_size(cell));
	struct held head = { .is_line = !column };
	char *text, *end;

	if (!start)
		return;
	text = start + sizeof(head);
	if (!is_string(cell) && cell->text)
		end = escape_text(text, cell->text, cell->length);
	else if (cell->kind == ROWS_NULL)
		end = put_literal(text, "-");
	else
		end = put_value(text, cell, escape_text);
	head.size = end - text;
	memcpy(start, &head, sizeof(head));
	outbuf_commit(held, end);
	if (column)
		column->width = MAX(column->width, MIN(characters(text, head.size), WIDTH_MAX));
}

static void write_held(struct rows *rows, struct outbuf *held)
{
	size_t column = 0, owed = 0;
	struct held head;

	for (size_t at = 0; at < held->length; at += sizeof(head) + head.size) {
		const struct column *shape = &rows->columns[column];
		const char *text = held->data + at + sizeof(head);
		size_t spare = 0;
		char *to;

		memcpy(&head, held->data + at, sizeof(head));
		if (!head.is_line)
			spare = shape->width - MIN(shape->width, characters(text, head.size));
		if (spare && !shape->has_strings) {
			owed += spare;
			spare = 0;
		}
		to = outbuf_reserve(rows->output, owed + head.size + 1);
		if (!to)
			break;
		/* Spaces are written only before something, so that no line ends with them. */
		if (head.size) {
			to = put_bytes((char *)memset(to, ' ', owed) + owed, text, head.size);
			owed = 0;
		}
		owed += spare + GUTTER;
		if (head.is_line || ++column == rows->column_count) {
			*to++ = '\n';
			column = owed = 0;
		}
		outbuf_commit(rows->output, to);
	}
	rows->output->failure = rows->output->failure ?: held->failure;
	held->length = 0;
}

static void write_text(struct rows *rows)
{
	struct outbuf names = { .fd = -1 };

	for (size_t c = 0; !rows->begun && c < rows->column_count; c++) {
		struct rows_cell name = name_cell(rows, c);

		hold(&names, &name, &rows->columns[c]);
	}
	rows->begun = true;
	write_held(rows, &names);
	outbuf_release(&names);
	write_held(rows, &rows->held);
	rows->held_rows = 0;
}

static void hold_row(struct rows *rows, const struct rows_cell *cells)
{
	if (rows->held_rows >= HELD_ROWS_MAX || rows->held.length >= HELD_BYTES_MAX)
		write_text(rows);
	for (size_t c = 0; c < rows->column_count; c++) {
		hold(&rows->held, &cells[c], &rows->columns[c]);
		rows->columns[c].has_strings |= is_string(&cells[c]);
	}
	rows->held_rows++;
}

int rows_put(struct rows *rows, const struct rows_cell *cells)
{
	if (rows->format == ROWS_TEXT) {
		hold_row(rows, cells);
	} else if (rows->format == ROWS_JSON) {
		write_json_row(rows, cells);
	} else {
		begin_csv(rows);
		write_csv_row(rows, cells);
	}
	return rows->output->failure;
}

int rows_put_line(struct rows *rows, const char *text, size_t length)
{
	if (rows->format == ROWS_TEXT)
		hold(&rows->held, &(struct rows_cell){ ROWS_STRING, .text = text, length }, NULL);
	return rows->output->failure;
}

int rows_flush(struct rows *rows)
{
	if (rows->format == ROWS_TEXT)
		write_text(rows);
	else if (rows->format == ROWS_CSV)
		begin_csv(rows);
	return outbuf_flush(rows->output);
}

int rows_end(struct rows *rows)
{
	const char *end = rows->begun ? "\n]\n" : "[]\n";

	if (rows->format == ROWS_JSON)
		outbuf_append(rows->output, end, strlen(end));
	return rows_flush(rows);
}
