// SPDX-License-Identifier: MIT
#include <stdint.h>
#include <time.h>

#include "consumer/base/text/json_write.h"
#include "consumer/base/text/value.h"
#include "consumer/read/frequency/stretches.h"
#include "daemon/base/command.h"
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
	struct stretches stretches;
};

static int by_name(const void *left, const void *right)
{
	return strcmp(((const struct tally *)left)->name, ((const struct tally *)right)->name);
}

static int by_count(const void *left, const void *right)
{
	const struct tally *a = left, *b = right;

	if (a->count == b->count)
		return by_name(a, b);
	return a->count < b->count ? 1 : -1;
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

static int put_escaped_line(const char *text)
{
	size_t size = strlen(text);
	CLEANUP(free) char *safe = malloc(ESCAPE_GROWTH * size + 1);

	if (!safe)
		return -ENOMEM;
	*escape_text(safe, text, size) = '\0';
	puts(safe);
	return 0;
}

static const char *mode_name(const struct schema_description *about)
{
	return about->mode == RUBATO_MODE_OVERWRITE ? "overwrite" : "discard";
}

static void write_counts(struct json *json, struct trace_counts counts)
{
	json_unsigned(json, "events", counts.events);
	json_unsigned(json, "lost", counts.lost);
	json_unsigned(json, "overwritten", counts.overwritten);
	json_unsigned(json, "packets", counts.packets);
	json_unsigned(json, "bytes", counts.bytes);
	json_unsigned(json, "earlier", counts.earlier);
}

static void write_description(struct json *json, const struct schema_description *about)
{
	json_unsigned(json, "format_version", about->format_version);
	json_string(json, "name", about->name);
	json_string(json, "host", about->host);
	json_string(json, "boot_id", about->boot_id);
	json_string(json, "kernel", about->kernel);
	json_string(json, "machine", about->machine);
	json_string(json, "version", about->version);
	json_string(json, "options", about->options);
	json_string(json, "mode", mode_name(about));
}

static void write_cpus(struct json *json, const struct rubato_trace *trace)
{
	int cpu;

	json_open(json, "cpus", '[');
	for (size_t i = 0; (cpu = rubato_trace_cpu(trace, i)) >= 0; i++) {
		json_open(json, NULL, '{');
		json_unsigned(json, "cpu", cpu);
		write_counts(json, trace_counts(trace, cpu));
		json_close(json, '}');
	}
	json_close(json, ']');
}

static int print_json(const struct info *info)
{
	const struct rubato_trace *trace = info->reading.trace;
	struct json *json = &JSON_IN_MEMORY;
	int ret;

	json->spaced = true;
	json_open(json, NULL, '{');
	write_counts(json, trace_counts(trace, -1));
	json_unsigned(json, "start", trace->start);
	json_unsigned(json, "end", trace->end);
	json_unsigned(json, "duration_ns", trace->end - trace->start);
	json_signed(json, "wall_offset_ns", info->about->wall_offset_ns);
	json_unsigned(json, "chunks", trace->source_count);
	json_flag(json, "damaged", info->reading.damaged);
	write_description(json, info->about);
	write_cpus(json, trace);
	info_time_write_json(&info->time, json);
	ret = info_triggers_print(trace, json);
	stretch_write_list(json, info->stretches.items, info->stretches.count);
	if (info->tallies) {
		json_open(json, "by_name", '{');
		for (size_t i = 0; i < info->tally_count; i++)
			json_unsigned(json, info->tallies[i].name, info->tallies[i].count);
		json_close(json, '}');
	}
	json_close(json, '}');
	return json_print(json, stdout) ?: ret;
}

static int put_row(const char *label, const char *text)
{
	if (!*text)
		return 0;
	printf("%-13s", label);
	return put_escaped_line(text);
}

/* One row for each cause: `print` shows every stretch in its place. */
static void put_stretches(const struct stretches *stretches)
{
	for (unsigned int cause = 0; cause <= UINT8_MAX; cause++) {
		struct stretch all;
		size_t count = stretches_sum(stretches, cause, &all);

		if (!count)
			continue;
		printf("%-13s%s\n%-13s", "Incomplete", stretch_sentence(&all).text, "");
		if (count > 1)
			printf("%s stretches ", value_count(count).text);
		printf("from %llu.%09llu to %llu.%09llu\n", all.since / NS_PER_SECOND,
		       all.since % NS_PER_SECOND, all.until / NS_PER_SECOND,
		       all.until % NS_PER_SECOND);
	}
}

static void put_span(const struct info *info)
{
	const struct rubato_trace *trace = info->reading.trace;
	time_t wall = wall_from_boot(&info->time.history.wall, trace->start) / (s64)NS_PER_SECOND;
	struct tm local;
	char date[64];

	if (wall_is_known(&info->time.history.wall) && localtime_r(&wall, &local) &&
	    strftime(date, sizeof(date), "%F %T %Z", &local))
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
	if (!ret)
		ret = info_triggers_print(trace, NULL);
	printf("%-13s%s\n", "Events", value_count(total.events).text);
	printf("%-13s%s\n", "Lost", value_count(total.lost).text);
	put_stretches(&info->stretches);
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
		ret = put_escaped_line(info->tallies[i].name);
	}
	return ret;
}

static void cleanup_info(struct info *info)
{
	free(info->tallies);
	cleanup_stretches(&info->stretches);
	history_release(&info->time.history);
	cleanup_reading_close(&info->reading);
}

static int gather(struct info *info, bool events)
{
	const struct rubato_trace *trace = info->reading.trace;
	int ret = events ? tally_events(info) : find_damage(info);

	if (ret)
		return ret;
	info->about = schema_description(trace->recordings[0]->schema);
	ret = info_time_read(&info->time, trace, events);
	if (ret)
		return ret;
	return stretches_find(trace, trace->start, trace->end, &info->stretches);
}

static int run_info(void *data, int argc, char **argv, struct error *error)
{
	CLEANUP(info) struct info info = { 0 };
	const struct info_settings *settings = data;
	int ret = reading_open(&info.reading, &(struct reading_options){ 0 }, argc, argv, error);

	if (ret)
		return ret;
	ret = gather(&info, settings->events);
	if (ret)
		return ret;
	ret = settings->format ? print_json(&info) : print_text(&info);
	if (ret)
		return ret;
	return info.reading.damaged;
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
