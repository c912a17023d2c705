// SPDX-License-Identifier: MIT
#include "consumer/analysis/sql/tables/catalog.h"

#include <ctype.h>

#include "consumer/analysis/sql/tables/events.h"
#include "consumer/analysis/sql/tables/backlog.h"

#define NAME_SIZE (sizeof("event_") + SCHEMA_NAME_MAX + OUTBUF_NUMBER_MAX)

static const struct sql_table *const fixed_tables[] = {
	&sql_all_events, &sql_tasks,	&sql_runs,   &sql_waits,   &sql_samples,
	&sql_frames,	 &sql_findings, &sql_losses, &sql_counters
};

/* A name that needs no quotes, and that SQLite does not keep for itself. */
static void make_identifier(char name[NAME_SIZE], const char *text)
{
	bool needs_prefix = isdigit((u8)*text) || !strncasecmp(text, "sqlite_", strlen("sqlite_"));
	char *to = stpcpy(name, needs_prefix ? "event_" : "");

	for (; *text; text++)
		*to++ = isalnum((u8)*text) ? (char)tolower((u8)*text) : '_';
	*to = '\0';
}

static int add_table(struct sql_catalog *catalog, const char *name, const struct sql_table *table)
{
	struct map_entry *entry = map_add(&catalog->tables, name, strlen(name));
	struct sql_table *added = map_value(entry);

	if (!added)
		return -ENOMEM;
	*added = *table;
	added->name = entry->key;
	return 0;
}

static bool is_taken(const struct sql_catalog *catalog, const char *name)
{
	return map_find(&catalog->tables, name, strlen(name));
}

/* Elsewhere too, these are chosen only with their group. */
static bool needs_group(const struct schema_class *class)
{
	return class->channel == RUBATO_CHANNEL_FREQUENCY || event_name_is_span(class->name);
}

/* The first class of each name, and how many of those have each short name. */
static int gather_events(const struct rubato_trace *trace, struct map *events, struct map *uses)
{
	for (u32 i = 0; i < trace->type_count; i++) {
		const struct schema_class *class = trace->types[i]->class, **first;
		char name[NAME_SIZE];
		u32 *count;

		if (class->id < RUBATO_ID_FIRST_EVENT)
			continue;
		first = map_value(map_add(events, class->name, strlen(class->name)));
		if (!first)
			return -ENOMEM;
		if (*first)
			continue;
		*first = class;
		make_identifier(name, class->short_name);
		count = map_value(map_add(uses, name, strlen(name)));
		if (!count)
			return -ENOMEM;
		*count += !needs_group(class);
	}
	return 0;
}

/* Events that share a short name, as a kprobe and its kretprobe do, all get their group's too. */
static int add_event(struct sql_catalog *catalog, const struct schema_class *class,
		     const struct map *uses)
{
	const struct sql_table table = { .source = &sql_event_source,
					 .has_context = true,
					 .in_time_order = true,
					 .seeks = !event_name_is_span(class->name),
					 .event = class->name };
	char name[NAME_SIZE];
	const u32 *count;
	size_t length;

	make_identifier(name, class->short_name);
	count = map_value(map_find(uses, name, strlen(name)));
	if (needs_group(class) || *count > 1 || is_taken(catalog, name))
		make_identifier(name, class->name);
	length = strlen(name);
	for (int number = 2; is_taken(catalog, name); number++)
		snprintf(name + length, sizeof(name) - length, "_%d", number);
	return add_table(catalog, name, &table);
}

int sql_catalog_fill(struct sql_catalog *catalog, const struct sql_input *input)
{
	CLEANUP(map) struct map events = { .value_size = sizeof(const struct schema_class *) };
	CLEANUP(map) struct map uses = { .value_size = sizeof(u32) };
	int ret = gather_events(input->request.trace, &events, &uses);
	const struct schema_class **class;
	struct sql_table *table;

	catalog->tables.value_size = sizeof(struct sql_table);
	for (size_t i = 0; !ret && i < ARRAY_SIZE(fixed_tables); i++)
		ret = add_table(catalog, fixed_tables[i]->name, fixed_tables[i]);
	map_for_each(class, &events)
		if (!ret)
			ret = add_event(catalog, *class, &uses);
	/* With spans among its rows, `events` is read from the start as theirs are. */
	map_for_each(table, &catalog->tables)
		if (!table->event && input->selector.span_kinds)
			table->seeks = false;
	return ret;
}

void sql_catalog_release(struct sql_catalog *catalog)
{
	struct sql_table *table;

	map_for_each(table, &catalog->tables)
		event_table_release(table);
	map_release(&catalog->tables);
}
