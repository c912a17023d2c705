// SPDX-License-Identifier: MIT
#include "consumer/present/rows/counts.h"

#include <ctype.h>

#include "consumer/base/text/json_write.h"
#include "consumer/present/rows/amounts.h"

#define COLUMNS_MAX (QUESTION_FIELDS_MAX + 10)
#define OTHER "(other)"
#define INDENT "    "

static const char *const figure_names[] = { "sum", "min", "p50", "p99", "max" };
static const u64 figure_per_mille[] = { 0, 0, 500, 990, 1000 };

struct counts {
	const struct groups *groups;
	const struct question *question;
	const struct counts_style *style;
	struct rows *rows;
	struct counts_totals totals;
	bool has_rows;
	const char *names[COLUMNS_MAX];
	size_t name_count;
	char renamed[QUESTION_FIELDS_MAX][sizeof("fields.") + sizeof(struct term)];

	/* The row that is being made. */
	u64 lost;
	struct rows_cell cells[COLUMNS_MAX];
	struct value_text texts[COLUMNS_MAX];
	struct outbuf nested[COLUMNS_MAX];
	size_t used;
};

/* Columns */

/* In text, a stack has lines of its own. */
static bool has_column(const struct counts *counts, const struct term *term)
{
	return counts->style->format != ROWS_TEXT || term_context(term) != TERM_STACK ||
	       term->is_own;
}

static void name_columns(struct counts *counts)
{
	const struct question *question = counts->question;
	const char **name = counts->names, **first_key, **first_figure;

	if (question->every_ns)
		*name++ = "time";
	first_key = name;
	for (size_t i = 0; i < question->by_count; i++)
		if (has_column(counts, &question->by[i]))
			*name++ = question->by[i].typed;
	first_figure = name;
	*name++ = "count";
	for (size_t i = 0; question->has_of && i < ARRAY_SIZE(figure_names); i++)
		*name++ = figure_names[i];
	if (counts->style->lost)
		*name++ = "lost";
	if (counts->style->histogram && counts->style->format != ROWS_TEXT)
		*name++ = "histogram";
	counts->name_count = name - counts->names;

	/* Events have fields called `count` and `time` too. */
	for (const char **key = first_key; key < first_figure; key++) {
		for (const char **ours = counts->names; ours < name; ours++) {
			char *renamed = counts->renamed[key - first_key];

			if ((ours >= first_key && ours < first_figure) || strcmp(*ours, *key) != 0)
				continue;
			snprintf(renamed, sizeof(*counts->renamed), "fields.%s", *ours);
			*key = renamed;
		}
	}
}

struct counts *counts_new(const struct groups *groups, const struct counts_style *style,
			  struct outbuf *output)
{
	CLEANUP(counts_free) struct counts *counts = calloc(1, sizeof(*counts));

	if (!counts)
		return NULL;
	counts->groups = groups;
	counts->question = groups->question;
	counts->style = style;
	for (size_t i = 0; i < COLUMNS_MAX; i++)
		counts->nested[i].fd = -1;
	name_columns(counts);
	counts->rows = rows_new(style->format, counts->names, counts->name_count, output);
	return counts->rows ? TAKE(counts) : NULL;
}

void counts_free(struct counts *counts)
{
	if (!counts)
		return;
	for (size_t i = 0; i < COLUMNS_MAX; i++)
		outbuf_release(&counts->nested[i]);
	rows_free(counts->rows);
	free(counts);
}

/* Cells */

static void add_cell(struct counts *counts, struct rows_cell cell)
{
	counts->cells[counts->used++] = cell;
}

static void add_shown(struct counts *counts, struct rows_cell cell, struct value_text text)
{
	counts->texts[counts->used] = text;
	cell.text = counts->texts[counts->used].text;
	cell.length = strlen(cell.text);
	add_cell(counts, cell);
}

static void add_amount(struct counts *counts, struct amount amount, bool is_time)
{
	struct rows_cell cell = { amount.negative ? ROWS_SIGNED : ROWS_UNSIGNED };

	cell.natural = amount.negative ? -amount.size : amount.size;
	if (counts->style->format == ROWS_TEXT)
		add_shown(counts, cell, amount_text(amount, is_time));
	else
		add_cell(counts, cell);
}

static struct json begin_nested(struct counts *counts)
{
	counts->nested[counts->used].length = 0;
	return (struct json){ .out = &counts->nested[counts->used] };
}

static void add_nested(struct counts *counts, const struct json *json)
{
	add_cell(counts,
		 (struct rows_cell){ ROWS_NESTED, .text = json->out->data, json->out->length });
}

#define for_each_frame(name, cell)                                                            \
	for (const char *name = (const char *)(cell)->data;                                   \
	     (cell)->kind == KEY_STACK && name < (const char *)(cell)->data + (cell)->length; \
	     name += strlen(name) + 1)

static void add_stack(struct counts *counts, const struct key_cell *key)
{
	struct json json = begin_nested(counts);

	json_open(&json, NULL, '[');
	for_each_frame(name, key) json_string(&json, NULL, name);
	json_close(&json, ']');
	add_nested(counts, &json);
}

static void add_key(struct counts *counts, const struct key_cell *key, const struct key_cell *look)
{
	struct rows_cell cell = { ROWS_NULL };

	if (key->kind == KEY_STACK) {
		add_stack(counts, key);
		return;
	}
	if (key->kind <= KEY_NATURAL)
		cell = (struct rows_cell){ key->kind == KEY_NATURAL ? ROWS_UNSIGNED : ROWS_SIGNED,
					   .natural = *key->data };
	else if (key->kind <= KEY_JSON)
		cell = (struct rows_cell){ key->kind == KEY_TEXT ? ROWS_STRING : ROWS_NESTED,
					   .text = (const char *)key->data, key->length };
	if (look && look->kind == KEY_TEXT && key->kind != KEY_TEXT &&
	    counts->style->format == ROWS_TEXT) {
		cell.text = (const char *)look->data;
		cell.length = look->length;
		/* Names go to the left. */
		if (look->length && isalpha((u8)*cell.text))
			cell.kind = ROWS_STRING;
	}
	add_cell(counts, cell);
}

static void add_keys(struct counts *counts, const struct group_row *row)
{
	const struct key_cell *key = row->key, *look = row->looks;

	for (size_t i = 0; i < counts->question->by_count; i++) {
		bool is_shown = has_column(counts, &counts->question->by[i]);

		if (is_shown && key)
			add_key(counts, key, look);
		else if (is_shown)
			add_cell(counts,
				 (struct rows_cell){ ROWS_STRING, .text = OTHER, strlen(OTHER) });
		key = key ? key_next(key) : NULL;
		look = look ? key_next(look) : NULL;
	}
}

static void add_figures(struct counts *counts, const struct spread *spread)
{
	bool is_time = counts->question->of_is_time;
	struct amount sum;
	double nearly;

	if (!spread_count(spread)) {
		for (size_t i = 0; i < ARRAY_SIZE(figure_names); i++)
			add_cell(counts, (struct rows_cell){ ROWS_NULL });
		return;
	}
	if (spread_sum(spread, &sum, &nearly))
		add_amount(counts, sum, is_time);
	else
		add_cell(counts, (struct rows_cell){ ROWS_REAL, .real = nearly });
	for (size_t i = 1; i < ARRAY_SIZE(figure_names); i++)
		add_amount(counts, spread_percentile(spread, figure_per_mille[i]), is_time);
}

/* Rows */

static u64 interval_start(const struct counts *counts, u64 interval)
{
	return counts->question->origin + interval * counts->question->every_ns;
}

static void put_stacks(struct counts *counts, const struct group_row *row)
{
	const struct key_cell *key = row->key;
	struct outbuf *line = counts->nested;

	if (!key && question_names(counts->question, TERM_STACK))
		rows_put_line(counts->rows, INDENT OTHER, strlen(INDENT OTHER));
	for (size_t i = 0; key && i < counts->question->by_count; i++, key = key_next(key)) {
		if (key->kind == KEY_NONE && !has_column(counts, &counts->question->by[i]))
			rows_put_line(counts->rows, INDENT "(no stack)",
				      strlen(INDENT "(no stack)"));
		for_each_frame(name, key)
		{
			line->length = 0;
			outbuf_append(line, INDENT, strlen(INDENT));
			outbuf_append(line, name, strlen(name));
			rows_put_line(counts->rows, line->data, line->length);
		}
	}
}

static int put_row(struct counts *counts, const struct group_row *row)
{
	const struct question *question = counts->question;
	const struct spread *spread = row->figures->spread;
	bool is_text = counts->style->format == ROWS_TEXT;
	u64 time = interval_start(counts, row->interval);
	int ret;

	counts->used = 0;
	if (question->every_ns)
		add_shown(counts, (struct rows_cell){ ROWS_UNSIGNED, .natural = time },
			  report_moment(NULL, time));
	add_keys(counts, row);
	add_amount(counts, (struct amount){ row->figures->count }, false);
	if (question->has_of)
		add_figures(counts, spread);
	if (counts->style->lost)
		add_amount(counts, (struct amount){ counts->lost }, false);
	if (counts->style->histogram && !is_text) {
		struct json json = begin_nested(counts);

		amounts_write_json(&json, spread);
		add_nested(counts, &json);
	}
	for (size_t i = 0; i < counts->used; i++)
		if (counts->nested[i].failure)
			return counts->nested[i].failure;
	counts->has_rows = true;
	ret = rows_put(counts->rows, counts->cells);
	if (is_text)
		put_stacks(counts, row);
	if (is_text && counts->style->histogram)
		amounts_put_bars(counts->rows, spread, question->of_is_time);
	return ret;
}

static void add_to_totals(struct counts *counts, const struct group_row *row)
{
	const struct spread *spread = row->figures->spread;

	counts->totals.events += row->figures->count;
	if (!row->key)
		counts->totals.gathered += row->figures->count;
	if (!counts->question->has_of)
		return;
	counts->totals.values += spread_count(spread);
	counts->totals.negative += spread_count(spread) - spread->above.count;
}

static int put_interval(struct counts *counts, const struct group_row *rows, size_t count)
{
	u64 start = interval_start(counts, rows->interval), every = counts->question->every_ns;
	u64 unshown = 0, unshown_events = 0;
	char line[128];
	int ret = 0;

	counts->lost = every ? groups_lost_within(counts->groups, start, start + every) :
			       counts->groups->lost;
	if (every && counts->has_rows && counts->question->by_count)
		rows_put_line(counts->rows, "", 0);
	for (size_t i = 0; !ret && i < count; i++) {
		add_to_totals(counts, &rows[i]);
		if (!counts->style->top || i < counts->style->top || !rows[i].key) {
			ret = put_row(counts, &rows[i]);
			continue;
		}
		unshown++;
		unshown_events += rows[i].figures->count;
	}
	if (ret || !unshown)
		return ret;
	snprintf(line, sizeof(line), "and %s more, with a count of %s; --top N shows more",
		 value_count(unshown).text, value_count(unshown_events).text);
	return rows_put_line(counts->rows, line, strlen(line));
}

/* A plain total has its row even if nothing happened. */
static int put_zero(struct counts *counts)
{
	CLEANUP(free) struct figures *none = calloc(1, figures_size(counts->question));

	if (!none)
		return -ENOMEM;
	return put_interval(counts, &(struct group_row){ .figures = none }, 1);
}

int counts_write(struct counts *counts, u64 end)
{
	const struct question *question = counts->question;
	CLEANUP(free) struct group_row *rows = NULL;
	size_t count = 0;
	int ret = groups_list(counts->groups, end, counts->style->order, &rows, &count);

	for (size_t first = 0, next = 0; !ret && first < count; first = next) {
		while (next < count && rows[next].interval == rows[first].interval)
			next++;
		ret = put_interval(counts, &rows[first], next - first);
	}
	if (!ret && !count && !question->by_count && !question->every_ns)
		ret = put_zero(counts);
	if (ret)
		return ret;
	if (end == UINT64_MAX)
		return rows_end(counts->rows);
	return count ? rows_flush(counts->rows) : 0;
}

const struct counts_totals *counts_totals(const struct counts *counts)
{
	return &counts->totals;
}
