// SPDX-License-Identifier: MIT
#include "consumer/analysis/views/view.h"

struct view *view_start(const struct view_type *type, const struct view *start)
{
	struct view *view = calloc(1, type->size);

	if (!view)
		return NULL;
	*view = *start;
	view->output->needs = type->start(view);
	return view;
}

struct table *view_table(struct view *view, const struct table_type *type)
{
	struct report_table *output = table_new(view->output, type->name, type->title,
						type->columns, type->column_count);
	struct table *table = &view->tables[output - view->output->tables];

	*table = (struct table){ type, view, view->model, view->report, output };
	table->rows.value_size = type->row_size;
	output->whole = type->whole;
	output->detail = type->detail;
	output->row_limit = type->whole ? 0 : view->row_limit;
	if (type->top && (!output->row_limit || output->row_limit > type->top))
		output->row_limit = type->top;
	if (type->order)
		output->order = (int)table_column(output, type->order);
	return table;
}

void *task_row_find(struct table *table, struct actor *actor, u64 key0, u64 key1, u64 key2)
{
	struct task_row *first = actor_data(actor, table->place), *row;

	if (!first->comm) {
		*first = (struct task_row){ NULL, actor->who.comm, { key0, key1, key2 } };
		return first->row;
	}
	row = table_row(table, actor->who.serial, KEY_OF(actor->who.comm), key0, key1, key2);
	if (row && !row->comm) {
		*row = (struct task_row){ first->next, actor->who.comm, { key0, key1, key2 } };
		first->next = row;
	}
	return row ? row->row : NULL;
}

static void list_task(void *self, struct actor *actor)
{
	struct table *table = self;
	struct task_row *first = actor_data(actor, table->place);
	struct who who = actor->who;

	for (struct task_row *row = first, *next; row && row->comm; row = next) {
		next = row->next;
		who.comm = row->comm;
		table->type->list(table, &who, row->row);
		if (row != first)
			map_remove(&table->rows, map_entry_of(row));
	}
}

struct table *view_task_table(struct view *view, const struct table_type *type)
{
	struct table *table = view_table(view, type);

	table->rows.value_size += sizeof(struct task_row);
	table->place = model_reserve(view->model, table->rows.value_size, 0);
	model_listen(view->model, forget, list_task, table);
	return table;
}

void view_finish(const struct view_type *type, struct view *view)
{
	u64 left_out;

	if (view->output->needs)
		return;
	if (type->finish)
		type->finish(view);
	for (size_t i = 0; i < view->output->table_count; i++) {
		struct table *table = &view->tables[i];
		const void *row;

		if (table->type->list)
			map_for_each(row, &table->rows)
				table->type->list(table, NULL, row);
		table_finish(table->output);
		if (table->type->top)
			table->output->row_total = MIN(table->output->row_total, table->type->top);
	}
	left_out = view->output->left_out;
	if (left_out)
		view_note(view, "Left out: %s span%s that crossed a loss, a pause or a suspend.",
			  value_count(left_out).text, plural(left_out));
}

static void table_release(struct table *table)
{
	void *row;

	if (table->type && table->type->release)
		map_for_each(row, &table->rows)
			table->type->release(row);
	map_release(&table->rows);
}

void view_free(const struct view_type *type, struct view *view)
{
	if (!view)
		return;
	if (type->release)
		type->release(view);
	for (size_t i = 0; i < REPORT_VIEW_TABLES; i++)
		table_release(&view->tables[i]);
	free(view);
}
