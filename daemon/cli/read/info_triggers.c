// SPDX-License-Identifier: MIT
#include "daemon/cli/read/info_triggers.h"

#include "common/payload.h"
#include "consumer/base/text/value.h"
#include "consumer/read/reader/reader.h"

/* The fields of struct rubato_trigger. */
enum {
	TRIGGER,
	EVENT,
	DURATION,
	FIELDS
};

static const char *symbol_of(const struct rubato_item *event, u32 index)
{
	const struct schema_table *table = event->type->class->fields[index].table;

	for (u32 i = 0; table && i < table->count; i++)
		if (table->symbols[i].value == field_number(event, index))
			return table->symbols[i].name;
	return "unknown";
}

static void write_trigger(struct json *json, const struct rubato_item *fired)
{
	json_open(json, NULL, '{');
	json_string(json, "trigger", symbol_of(fired, TRIGGER));
	json_string(json, "event", symbol_of(fired, EVENT));
	json_unsigned(json, "time", fired->stamp.time);
	json_unsigned(json, "duration_ns", field_number(fired, DURATION));
	json_signed(json, "cpu", fired->cpu);
	json_signed(json, "tid", fired->task->tid);
	json_close(json, '}');
}

/* A schema's symbols are plain names, which need no escaping. */
static void print_trigger(const struct rubato_item *fired)
{
	u64 time = fired->stamp.time, duration = field_number(fired, DURATION);

	printf("%-13s%s: fired by %s at %llu.%09llu on CPU %d", "Trigger",
	       symbol_of(fired, TRIGGER), symbol_of(fired, EVENT), time / NS_PER_SECOND,
	       time % NS_PER_SECOND, fired->cpu);
	if (duration)
		printf(", after %s", value_time(duration).text);
	putchar('\n');
}

bool info_triggers_possible(const struct rubato_trace *trace)
{
	for (u32 i = 0; i < trace->type_count; i++)
		if (trace->types[i]->class->id == RUBATO_ID_TRIGGER)
			return true;
	return false;
}

static bool is_trigger(const struct rubato_item *item)
{
	return item->kind == RUBATO_ITEM_EVENT && item->type->class->field_count >= FIELDS &&
	       item->type->size >= sizeof(struct rubato_trigger);
}

int info_triggers_print(const struct rubato_trace *trace, struct json *json)
{
	static char glob[] = "rubato:trigger", *globs[] = { glob };
	static const struct rubato_selection selection = { .events = { globs, 1 } };
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	const struct rubato_item *item;
	int ret;

	if (!info_triggers_possible(trace))
		return 0;
	ret = rubato_reader_new(trace, &selection, &reader);
	if (json)
		json_open(json, "triggers", '[');
	while (ret >= 0 && (ret = rubato_reader_next(reader, &item)) > 0) {
		if (!is_trigger(item))
			continue;
		if (json)
			write_trigger(json, item);
		else
			print_trigger(item);
	}
	if (json)
		json_close(json, ']');
	return ret;
}
