/* SPDX-License-Identifier: MIT */
/*
 * A view listens to the model and fills tables. Most tables add up into rows that are found by a
 * key, and turn each into cells at the end. A task's rows become cells as soon as the model forgets
 * the task, and a table keeps only as many as will be shown. So memory follows the living tasks.
 */
#ifndef RUBATO_VIEWS_VIEW_H
#define RUBATO_VIEWS_VIEW_H

#include "consumer/analysis/path/paths.h"
#include "consumer/analysis/profile/profile.h"
#include "consumer/analysis/report/histogram.h"
#include "consumer/analysis/report/request.h"

struct table;

struct table_type {
	const char *name;
	const char *title;
	const char *order; /* the key of the column whose largest come first, or NULL */
	const struct report_column *columns;
	size_t column_count;
	bool whole; /* these two are as in struct report_table */
	bool detail;
	size_t top; /* it is a list of so many worst cases, or 0 */

	/* If it has rows. `task` is NULL unless they are from task_row(). */
	size_t row_size;
	void (*list)(struct table *table, const struct who *task, const void *row);
	void (*release)(void *row); /* optional, and only for those from table_row() */
};

/* clang-format off */
#define COLUMNS(...) \
	.columns = (const struct report_column[]){ __VA_ARGS__ }, \
	.column_count = ARRAY_SIZE(((const struct report_column[]){ __VA_ARGS__ }))
#define ROWS(type, function) .row_size = sizeof(type), .list = (function)
#define TASK_COLUMNS { "comm", "Task", REPORT_TEXT }, { "tid", "Thread", REPORT_ID }
#define TASK_CELLS(who) cell_text((who)->comm), cell_number((who)->tid)
/* clang-format on */

struct table {
	const struct table_type *type;
	struct view *view;
	struct model *model;
	struct report *report;
	struct report_table *output;
	struct map rows;
	struct place place; /* in each actor: its first task_row */
};

/* A view's own state starts with this. */
struct view {
	struct model *model;
	struct profile *profile; /* the views share it: start() adds the weights that it needs */
	struct paths *paths; /* likewise: start() calls paths_listen() */
	struct report *report;
	struct report_view *output;
	size_t row_limit;
	struct table tables[REPORT_VIEW_TABLES];
};

struct view_type {
	size_t size; /* of its state, which starts zeroed */
	/* Subscribes and makes its tables. Returns NULL, or else the options to record with. */
	const char *(*start)(struct view *view);
	/* Optional. The tasks' rows have been listed, and the others are next. */
	void (*finish)(struct view *view);
	/* Optional, and called whatever else was. */
	void (*release)(struct view *view);
};

#define DECLARE_VIEW(name) extern const struct view_type view_##name;
REPORT_VIEWS(DECLARE_VIEW)

/* `start` has all but the tables. NULL if memory is short. */
struct view *view_start(const struct view_type *type, const struct view *start);
void view_finish(const struct view_type *type, struct view *view);
void view_free(const struct view_type *type, struct view *view);

/* For views */

struct table *view_table(struct view *view, const struct table_type *type);
/* The same, for task_row(). */
struct table *view_task_table(struct view *view, const struct table_type *type);

#define view_note(view, ...) report_note((view)->report, &(view)->output->notes, __VA_ARGS__)
#define ADD_CELLS(table, ...) TABLE_ADD((table)->report, (table)->output, __VA_ARGS__)

/* Finds or makes the row whose key is these numbers. NULL on failure. */
#define table_row(table, ...) model_row((table)->model, &(table)->rows, MAP_KEY(__VA_ARGS__))

/* Most tasks have one row in a table, which is in the actor itself. Any others are in the map. */
struct task_row {
	struct task_row *next;
	const char *comm; /* NULL until it is used */
	u64 key[3];
	u64 row[];
};

void *task_row_find(struct table *table, struct actor *actor, u64 key0, u64 key1, u64 key2);

/* As table_row(), by up to three numbers, among those of that task under its present name. */
#define task_row(table, actor, ...) TASK_ROW_BY_THREE(table, actor, __VA_ARGS__, 0, 0)
#define TASK_ROW_BY_THREE(table, actor, a, b, c, ...) task_row_get(table, actor, a, b, c)

static inline void *task_row_get(struct table *table, struct actor *actor, u64 key0, u64 key1,
				 u64 key2)
{
	struct task_row *first = actor_data(actor, table->place);

	if (likely(first->comm == actor->who.comm && first->key[0] == key0 &&
		   first->key[1] == key1 && first->key[2] == key2))
		return first->row;
	return task_row_find(table, actor, key0, key1, key2);
}

static inline struct length length_of(const struct when *when)
{
	return (struct length){ when_length(when), when->error };
}

static inline struct length length_in_window(const struct model *model, const struct when *when)
{
	return (struct length){ within_window(model, when->start, when->end), when->error };
}

/* Returns whether it crossed a gap, and then counts it as left out. */
static inline bool view_leaves_out(struct view *view, const struct when *when)
{
	if (likely(when->extent != EXTENT_BROKEN))
		return false;
	view->output->left_out += when->end > view->model->start;
	return true;
}

/* How much of a wait counts: none if it is not selected, or if it is not known to be one wait. */
static inline struct length view_wait_length(struct view *view, const struct wait *wait)
{
	const struct cpu *cpu = model_cpu(view->model, wait->cpu);

	if (view_leaves_out(view, &wait->when) || wait->when.extent == EXTENT_HEADLESS)
		return (struct length){ 0 };
	if (!wait->actor->selected || !cpu || !cpu->selected)
		return (struct length){ 0 };
	return length_in_window(view->model, &wait->when);
}

#endif
