// SPDX-License-Identifier: MIT
#include <time.h>

#include "consumer/base/text/escape.h"
#include "consumer/base/text/value.h"
#include "daemon/base/command.h"
#include "daemon/cli/read/info_stretches.h"
#include "daemon/cli/read/info_time.h"
#include "daemon/cli/read/info_triggers.h"
#include "daemon/cli/read/reading.h"

struct info_settings {
	int format;
	bool events;
};

#define FIELD(name) offsetof(struct info_settings, name)

static const char *const formats[] = { "text", "json", NULL };

static const struct option_spec info_options[] = {
	{ "format", 0, "FORMAT", &option_choice, FIELD(format), "text (the default) or json",
	  formats },
	{ "events", 0, NULL, &option_flag, FIELD(events),
	  "also count the events by name, which reads and checks them all" },
	{ 0 }
};

struct tally {
	const char *name;
	u64 count;
};

struct info {
	struct reading reading;
	const struct schema_description *about; /* the first recording */
	struct tally *tallies; /* the most frequent first; NULL unless asked for */
	size_t tally_count;
	struct info_time time;
};

static int by_name(const void *left, const void *right)
{
	return strcmp(((const struct tally *)left)->name, ((const struct tally *)right)->name);
}

static int by_count(const void *left, const void *right)
{
	const struct tally *a = left, *b = right;

	return a->count == b->count ? by_name(a, b) : a->count < b->count ? 1 : -1;
}

static void note_damage(struct info *info, const struct rubato_item *damage)
{
	const struct rubato_trace *trace = info->reading.trace;

	reading_warn(&info->reading, damage->message);
	for (size_t i = 0; i < trace->stream_count; i++) {
		if (trace->streams[i] == damage->stream) {
			trace->streams[i]->counts.events -= damage->unsound;
			trace->streams[i]->counts.lost += damage->unsound;
		}
	}
}

/* Wherever a figure comes from the events themselves, their damage has to be told. */
static int find_damage(struct info *info)
{
	const struct rubato_trace *trace = info->reading.trace;
	const struct rubato_item *damage;
	uint64_t events = 0;
	int ret;

	if (rubato_trace_events(trace, -1) > INFO_TIME_EVENTS_MAX &&
	    !info_triggers_possible(trace)) {
		for (size_t i = 0; i < trace->damage_count; i++)
			reading_warn(&info->reading, trace->damage[i]);
		return 0;
	}
	while ((ret = rubato_reader_count(info->reading.reader, &events, &damage)) > 0)
		note_damage(info, damage);
	return ret;
}

static int tally_events(struct info *info)
{
	size_t types = info->reading.trace->type_count, used = 0, names = 0;
	struct tally *tallies = info->tallies = calloc(types, sizeof(*tallies));
	const struct rubato_item *item;
	int ret;

	if (!tallies)
		return -ENOMEM;
	while ((ret = rubato_reader_next(info->reading.reader, &item)) > 0) {
		if (item->kind == RUBATO_ITEM_DAMAGE)
			note_damage(info, item);
		if (item->kind != RUBATO_ITEM_EVENT ||
		    item->type->class->id < RUBATO_ID_FIRST_EVENT)
			continue;
		tallies[item->type->index].name = item->type->class->name;
		tallies[item->type->index].count++;
	}
	for (size_t i = 0; i < types; i++)
		if (tallies[i].count)
			tallies[used++] = tallies[i];
	/* Several classes may share a name. */
	qsort(tallies, used, sizeof(*tallies), by_name);
	for (size_t i = 0; i < used; i++) {
		if (names && !by_name(&tallies[names - 1], &tallies[i]))
			tallies[names - 1].count += tallies[i].count;
		else
			tallies[names++] = tallies[i];
	}
	qsort(tallies, names, sizeof(*tallies), by_count);
	info->tally_count = names;
	return ret;
}

static int put_escaped(const char *text, size_t size, char *(*escape)(char *, const void *, size_t))
{
	CLEANUP(free) char *safe = malloc(ESCAPE_GROWTH * size + 1);

	if (!safe)
		return -ENOMEM;
	fwrite(safe, 1, escape(safe, text, size) - safe, stdout);
	return 0;
}

static int put_json_key(const char *key, const char *text)
{
	int ret;

	printf(", \"%s\": \"", key);
	ret = put_escaped(text, strlen(text), escape_json);
	putchar('"');
	return ret;
}

static const char *mode_name(const struct schema_description *about)
{
	return about->mode == RUBATO_MODE_OVERWRITE ? "overwrite" : "discard";
}

static void put_json_counts(struct trace_counts counts)
{
	printf("\"events\": %llu, \"lost\": %llu, \"overwritten\": %llu, \"packets\": %llu, \"bytes\": %llu",
	       counts.events, counts.lost, counts.overwritten, counts.packets, counts.bytes);
	printf(", \"earlier\": %llu", counts.earlier);
}

static int print_json(const struct info *info)
{
	const struct rubato_trace *trace = info->reading.trace;
	const struct schema_description *about = info->about;
	const char *const texts[][2] = {
		{ "name", about->name },       { "host", about->host },
		{ "boot_id", about->boot_id }, { "kernel", about->kernel },
		{ "machine", about->machine }, { "version", about->version },
		{ "options", about->options }, { "mode", mode_name(about) },
	};
	int ret = 0, cpu;

	putchar('{');
	put_json_counts(trace_counts(trace, -1));
	printf(", \"start\": %llu, \"end\": %llu, \"duration_ns\": %llu, \"wall_offset_ns\": %lld",
	       trace->start, trace->end, trace->end - trace->start, about->wall_offset_ns);
	printf(", \"chunks\": %zu, \"damaged\": %s, \"format_version\": %u", trace->source_count,
	       info->reading.damaged ? "true" : "false", about->format_version);
	for (size_t i = 0; i < ARRAY_SIZE(texts) && !ret; i++)
		ret = put_json_key(texts[i][0], texts[i][1]);
	fputs(", \"cpus\": [", stdout);
	for (size_t i = 0; (cpu = rubato_trace_cpu(trace, i)) >= 0; i++) {
		printf("%s{\"cpu\": %d, ", i ? ", " : "", cpu);
		put_json_counts(trace_counts(trace, cpu));
		putchar('}');
	}
	putchar(']');
	info_time_print_json(&info->time);
	ret = ret ?: info_triggers_print(trace, true);
	ret = ret ?: info_stretches_print(trace, true);
	if (info->tallies) {
		fputs(", \"by_name\": {", stdout);
		for (size_t i = 0; i < info->tally_count && !ret; i++) {
			fputs(i ? ", \"" : "\"", stdout);
			ret = put_escaped(info->tallies[i].name, strlen(info->tallies[i].name),
					  escape_json);
			printf("\": %llu", info->tallies[i].count);
		}
		putchar('}');
	}
	puts("}");
	return ret;
}

static int put_row(const char *label, const char *text)
{
	int ret;

	if (!*text)
		return 0;
	printf("%-13s", label);
	ret = put_escaped(text, strlen(text), escape_text);
	putchar('\n');
	return ret;
}

static void put_span(const struct info *info)
{
	const struct rubato_trace *trace = info->reading.trace;
	time_t wall = wall_from_boot(&info->time.history.wall, trace->start) / (s64)NS_PER_SECOND;
	struct tm local;
	char date[64];

	if (localtime_r(&wall, &local) && strftime(date, sizeof(date), "%F %T %Z", &local))
		printf("%-13s%s\n", "Started", date);
	printf("%-13s%s, from %llu.%09llu to %llu.%09llu\n", "Duration",
	       value_time(trace->end - trace->start).text, trace->start / NS_PER_SECOND,
	       trace->start % NS_PER_SECOND, trace->end / NS_PER_SECOND,
	       trace->end % NS_PER_SECOND);
}

static int print_text(const struct info *info)
{
	const struct rubato_trace *trace = info->reading.trace;
	const struct schema_description *about = info->about;
	struct trace_counts total = trace_counts(trace, -1);
	struct value_text chunks = value_count(trace->source_count);
	const char *const rows[][2] = {
		{ "Trace", trace->source_count == 1 ? trace->sources[0]->name : "" },
		{ "Chunks", trace->source_count == 1 ? "" : chunks.text },
		{ "Name", about->name },
		{ "Host", about->host },
		{ "Kernel", about->kernel },
		{ "Machine", about->machine },
		{ "Options", about->options },
		{ "Mode", mode_name(about) },
	};
	int ret = 0, cpu;

	for (size_t i = 0; i < ARRAY_SIZE(rows) && !ret; i++)
		ret = put_row(rows[i][0], rows[i][1]);
	put_span(info);
	ret = ret ?: info_triggers_print(trace, false);
	printf("%-13s%s\n", "Events", value_count(total.events).text);
	printf("%-13s%s\n", "Lost", value_count(total.lost).text);
	ret = ret ?: info_stretches_print(trace, false);
	if (total.overwritten)
		printf("%-13s%s\n", "Overwritten", value_count(total.overwritten).text);
	if (total.earlier)
		printf("%-13s%s more happened before this part of the trace\n", "Earlier",
		       value_count(total.earlier).text);
	printf("%-13s%s", "Size", value_size(total.bytes).text);
	if (total.events)
		printf(", %.1f bytes an event", (double)total.bytes / total.events);
	putchar('\n');
	/* A log has neither CPUs nor a counter. */
	if (trace->stream_count)
		printf("\n%5s %15s %15s %15s\n", "CPU", "Events", "Lost", "Overwritten");
	for (size_t i = 0; (cpu = rubato_trace_cpu(trace, i)) >= 0; i++) {
		struct trace_counts counts = trace_counts(trace, cpu);

		printf("%5d %15s %15s %15s\n", cpu, value_count(counts.events).text,
		       value_count(counts.lost).text, value_count(counts.overwritten).text);
	}
	if (trace->stream_count)
		info_time_print_text(&info->time);
	for (size_t i = 0; i < info->tally_count && !ret; i++) {
		printf("%s%21s  ", i ? "" : "\n", value_count(info->tallies[i].count).text);
		ret = put_escaped(info->tallies[i].name, strlen(info->tallies[i].name),
				  escape_text);
		putchar('\n');
	}
	return ret;
}

static void cleanup_info(struct info *info)
{
	free(info->tallies);
	history_release(&info->time.history);
	cleanup_reading_close(&info->reading);
}

static int run_info(void *data, int argc, char **argv, struct error *error)
{
	CLEANUP(info) struct info info = { 0 };
	const struct info_settings *settings = data;
	int ret = reading_open(&info.reading, &(struct reading_options){ 0 }, argc, argv, error);

	if (ret)
		return ret;
	info.about = schema_description(info.reading.trace->recordings[0]->schema);
	ret = settings->events ? tally_events(&info) : find_damage(&info);
	ret = ret ?: info_time_read(&info.time, info.reading.trace, settings->events);
	ret = ret ?: (settings->format ? print_json : print_text)(&info);
	return ret ?: info.reading.damaged;
}

const struct command command_info = {
	.name = "info",
	.usage = "[TRACE...] [OPTIONS]",
	.summary = "Say what a trace holds, and what it lost",
	.groups = { { NULL, info_options } },
	.settings_size = sizeof(struct info_settings),
	.max_operands = -1,
	.run = run_info,
};
