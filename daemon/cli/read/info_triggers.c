// SPDX-License-Identifier: MIT
#include "daemon/cli/read/info_triggers.h"

#include "common/payload.h"
#include "consumer/base/text/escape.h"
#include "consumer/base/text/value.h"
#include "consumer/read/reader/reader.h"

#define SHOWN_SIZE (ESCAPE_GROWTH * SCHEMA_NAME_MAX + 1)

static const char *show(char *shown, const char *text, bool json)
{
	*(json ? escape_json : escape_text)(shown, text, strlen(text)) = '\0';
	return shown;
}

static const char *symbol_of(const struct rubato_item *event, u32 index)
{
	const struct schema_table *table = event->type->class->fields[index].table;

	for (u32 i = 0; table && i < table->count; i++)
		if (table->symbols[i].value == field_number(event, index))
			return table->symbols[i].name;
	return "unknown";
}

static void print_one(const struct rubato_item *fired, bool json)
{
	char trigger[SHOWN_SIZE], event[SHOWN_SIZE];
	u64 time = fired->stamp.time, duration = field_number(fired, 2);

	show(trigger, symbol_of(fired, 0), json);
	show(event, symbol_of(fired, 1), json);
	if (json)
		printf("{\"trigger\": \"%s\", \"event\": \"%s\", \"time\": %llu, \"duration_ns\": %llu, \"cpu\": %d, \"tid\": %d}",
		       trigger, event, time, duration, fired->cpu, fired->task->tid);
	else
		printf("%-13s%s: fired by %s at %llu.%09llu on CPU %d%s%s\n", "Trigger", trigger,
		       event, time / NS_PER_SECOND, time % NS_PER_SECOND, fired->cpu,
		       duration ? ", after " : "", duration ? value_time(duration).text : "");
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
	return item->kind == RUBATO_ITEM_EVENT && item->type->class->field_count >= 3 &&
	       item->type->size >= sizeof(struct rubato_trigger);
}

int info_triggers_print(const struct rubato_trace *trace, bool json)
{
	static char glob[] = "rubato:trigger", *globs[] = { glob };
	static const struct rubato_selection selection = { .events = { globs, 1 } };
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	const struct rubato_item *item;
	unsigned int count = 0;
	int ret;

	if (!info_triggers_possible(trace))
		return 0;
	ret = rubato_reader_new(trace, &selection, &reader);
	fputs(json ? ", \"triggers\": [" : "", stdout);
	while (ret >= 0 && (ret = rubato_reader_next(reader, &item)) > 0) {
		if (!is_trigger(item))
			continue;
		fputs(json && count++ ? ", " : "", stdout);
		print_one(item, json);
	}
	fputs(json ? "]" : "", stdout);
	return ret;
}
