// SPDX-License-Identifier: MIT
/* The columns of an event's table: the context, the fields of all its classes, and hidden ones. */
#include "consumer/analysis/sql/tables/events.h"
#include "consumer/base/array.h"
#include "consumer/format/schema/syscall_fields.h"

#define FIELDS_MAX 960 /* two columns for each stay below SQLite's 2,000 */
#define FIELDS_SHOWN 32 /* of more, `*` gives only those that most classes have */
#define CLASH_PREFIX "field_"

/* A name that fields have. */
struct field_use {
	enum sql_kind kind;
	u32 classes;
	bool is_hinted;
	bool may_be_negative;
	int column; /* or 0, like the next */
	int shown_column;
};

struct layout {
	struct sql_table *table;
	struct sql_column *columns;
	int count;
	struct map fields;
	u32 classes;
};

static void cleanup_layout(struct layout *layout)
{
	map_release(&layout->fields);
	free(layout->columns);
}

enum sql_kind event_field_kind(const struct schema_field *field)
{
	if (field->type != SCHEMA_INTEGER)
		return SQL_TEXT;
	return field->display == SCHEMA_REAL ? SQL_REAL : SQL_INTEGER;
}

static bool is_of_table(const struct sql_table *table, const struct schema_class *class)
{
	return class->id >= RUBATO_ID_FIRST_EVENT && !strcmp(class->name, table->event);
}

static int gather_fields(struct layout *layout, const struct schema_class *class)
{
	layout->classes++;
	for (u32 i = 0; i < class->field_count; i++) {
		const struct schema_field *field = &class->fields[i];
		enum sql_kind kind = event_field_kind(field);
		struct field_use *use;

		use = map_value(map_add(&layout->fields, field->name, strlen(field->name)));
		if (!use)
			return -ENOMEM;
		use->kind = !use->classes || use->kind == kind ? kind : SQL_NULL;
		use->classes++;
		use->may_be_negative |= field->is_signed || (field->size == sizeof(s64) &&
							     !syscall_field_is_descriptor(field));
		use->is_hinted |= kind == SQL_INTEGER && field->display != SCHEMA_DECIMAL;
	}
	return layout->fields.count > FIELDS_MAX ? -E2BIG : 0;
}

/* Returns its number, or -EEXIST. */
static int add_column(struct layout *layout, struct sql_column column)
{
	const struct sql_table so_far = { .columns = layout->columns,
					  .column_count = layout->count };
	struct map_entry *name;

	if (sql_table_find_column(&so_far, column.name) >= 0)
		return -EEXIST;
	name = map_add(&layout->table->names, column.name, strlen(column.name));
	if (!name || array_grow(&layout->columns, layout->count, sizeof(column)))
		return -ENOMEM;
	column.name = name->key;
	layout->columns[layout->count] = column;
	return layout->count++;
}

/* A field's name comes first, so one of these may be left out. */
static int add_columns(struct layout *layout, const struct sql_column *columns, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (add_column(layout, columns[i]) == -ENOMEM)
			return -ENOMEM;
	return 0;
}

/* The context keeps its names, so sched_waking's own `pid` is `field_pid`. */
static int add_field(struct layout *layout, struct field_use *use)
{
	const char *name = map_entry_of(use)->key;
	bool is_rare = layout->fields.count > FIELDS_SHOWN && 2 * use->classes < layout->classes;
	struct sql_column column = { name, use->kind, is_rare, FROM_FIELD, !use->may_be_negative };
	char other[sizeof(CLASH_PREFIX) + SCHEMA_NAME_MAX + OUTBUF_NUMBER_MAX];
	int ret;

	for (int attempt = 1; (ret = add_column(layout, column)) == -EEXIST; attempt++) {
		if (attempt == 1)
			snprintf(other, sizeof(other), CLASH_PREFIX "%s", name);
		else
			snprintf(other, sizeof(other), CLASH_PREFIX "%s_%d", name, attempt);
		column.name = other;
	}
	if (ret < 0)
		return ret;
	use->column = ret;
	return 0;
}

static int add_shown_field(struct layout *layout, struct field_use *use)
{
	CLEANUP(free) char *name = NULL;
	int ret;

	if (!use->is_hinted)
		return 0;
	if (asprintf(&name, "%s" SHOWN_SUFFIX, layout->columns[use->column].name) < 0) {
		name = NULL;
		return -ENOMEM;
	}
	ret = add_column(layout, (struct sql_column){ name, SQL_TEXT, true, FROM_SHOWN_FIELD });
	if (ret > 0)
		use->shown_column = ret;
	return ret == -ENOMEM ? ret : 0;
}

static int lay_out(struct layout *layout)
{
	static const struct sql_column context[] = { CONTEXT_COLUMN_LIST };
	static const struct sql_column hidden[] = {
		{ "stack", SQL_TEXT, true, FROM_STACK },
		{ "error_ns", SQL_INTEGER, true, FROM_ERROR },
	};
	static const struct sql_column start = { "start_time", SQL_INTEGER, true, FROM_SPAN_START };
	int ret = add_columns(layout, context, ARRAY_SIZE(context));
	struct field_use *use;

	map_for_each(use, &layout->fields)
		if (!ret)
			ret = add_field(layout, use);
	if (!ret)
		ret = add_columns(layout, hidden, ARRAY_SIZE(hidden));
	if (!ret && event_name_is_span(layout->table->event))
		ret = add_columns(layout, &start, 1);
	map_for_each(use, &layout->fields)
		if (!ret)
			ret = add_shown_field(layout, use);
	return ret;
}

static s16 *map_fields(const struct layout *layout, const struct schema_class *class)
{
	s16 *fields = calloc(layout->count, sizeof(*fields));

	if (!fields)
		return NULL;
	for (int i = 0; i < layout->count; i++)
		fields[i] = -1;
	for (u32 i = 0; i < class->field_count; i++) {
		const char *name = class->fields[i].name;
		const struct field_use *use =
			map_value(map_find(&layout->fields, name, strlen(name)));

		fields[use->column] = (s16)i;
		if (use->shown_column)
			fields[use->shown_column] = (s16)i;
	}
	return fields;
}

static int map_classes(const struct layout *layout, const struct rubato_trace *trace)
{
	struct sql_table *table = layout->table;

	table->fields = calloc(trace->type_count + 1, sizeof(*table->fields));
	if (!table->fields)
		return -ENOMEM;
	table->type_count = trace->type_count;
	for (u32 i = 0; i < trace->type_count; i++) {
		if (!is_of_table(table, trace->types[i]->class))
			continue;
		table->fields[i] = map_fields(layout, trace->types[i]->class);
		if (!table->fields[i])
			return -ENOMEM;
	}
	return 0;
}

int event_table_describe(struct sql_table *table, const struct rubato_trace *trace)
{
	CLEANUP(layout)
	struct layout layout = { table, .fields.value_size = sizeof(struct field_use) };
	int ret = 0;

	for (u32 i = 0; !ret && i < trace->type_count; i++)
		if (is_of_table(table, trace->types[i]->class))
			ret = gather_fields(&layout, trace->types[i]->class);
	if (!ret)
		ret = lay_out(&layout);
	if (!ret)
		ret = map_classes(&layout, trace);
	if (ret) {
		event_table_release(table);
		return ret;
	}
	table->columns = TAKE(layout.columns);
	table->column_count = layout.count;
	return 0;
}

void event_table_release(struct sql_table *table)
{
	map_release(&table->names);
	if (!table->fields)
		return;
	for (u32 i = 0; i < table->type_count; i++)
		free(table->fields[i]);
	free(TAKE(table->fields));
	free((void *)TAKE(table->columns));
}
