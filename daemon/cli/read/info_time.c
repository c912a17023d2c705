// SPDX-License-Identifier: MIT
#include "daemon/cli/read/info_time.h"

#include <sys/param.h>

#include "consumer/base/text/escape.h"
#include "consumer/base/text/value.h"
#include "consumer/read/reader/reader.h"

static const struct {
	u32 bit;
	const char *key;
	const char *set; /* in text */
	const char *clear;
} properties[] = {
	{ RUBATO_COUNTER_SCALES, "scales", ", scales with the CPU", ", constant" },
	{ RUBATO_COUNTER_SHARED, "shared", ", shared by all CPUs", ", one for each CPU" },
	{ RUBATO_COUNTER_STOPS_IN_IDLE, "stops_in_idle", ", stops in idle", "" },
	{ RUBATO_COUNTER_ANNOUNCED, "announced", ", changes announced", "" },
};

static const char *const gap_keys[] = { "zero_frequency", "unknown_cpu", "overflow" };

int info_time_read(struct info_time *info, const struct rubato_trace *trace, bool whole)
{
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	const struct rubato_item *item;
	int ret = history_read(trace, &info->history);

	info->counter = &schema_description(trace->recordings[0]->schema)->counter;
	info->has_bounds = trace->stream_count &&
			   (whole || rubato_trace_events(trace, -1) <= INFO_TIME_EVENTS_MAX);
	if (ret || !info->has_bounds)
		return ret;
	ret = rubato_reader_new(trace, NULL, &reader);
	if (ret)
		return ret;
	while ((ret = rubato_reader_next(reader, &item)) > 0) {
		if (item->kind != RUBATO_ITEM_EVENT || !item->stream)
			continue;
		if (item->stamp.error == RUBATO_ERROR_UNKNOWN)
			info->unbounded++;
		else
			info->worst_error = MAX(info->worst_error, item->stamp.error);
	}
	return ret;
}

static void put_counter_name(const struct info_time *info,
			     char *(*escape)(char *, const void *, size_t))
{
	char safe[ESCAPE_GROWTH * RUBATO_COUNTER_NAME_SIZE];
	const char *name = info->counter->name;

	fwrite(safe, 1, escape(safe, name, strnlen(name, RUBATO_COUNTER_NAME_SIZE)) - safe, stdout);
}

static void put_json_optional(const char *key, bool known, u64 value)
{
	if (known)
		printf(", \"%s\": %llu", key, value);
	else
		printf(", \"%s\": null", key);
}

void info_time_print_json(const struct info_time *info)
{
	const struct history *history = &info->history;
	const char *comma = "";

	fputs(", \"time\": {\"counter\": {\"name\": \"", stdout);
	put_counter_name(info, escape_json);
	printf("\", \"max_hz\": %llu, \"width\": %u", info->counter->max_hz, info->counter->width);
	for (size_t i = 0; i < ARRAY_SIZE(properties); i++)
		printf(", \"%s\": %s", properties[i].key,
		       info->counter->properties & properties[i].bit ? "true" : "false");
	putchar('}');
	put_json_optional("worst_error_ns", info->has_bounds, info->worst_error);
	put_json_optional("unbounded_events", info->has_bounds, info->unbounded);
	put_json_optional("history_start", history->start, history->start);
	printf(", \"suspends\": %llu, \"wall_clock_steps\": %zu, \"cpus\": [", history->suspends,
	       history->wall.count - 1);
	for (size_t i = 0; i < history->cpu_count; i++) {
		const struct history_cpu *cpu = &history->cpus[i];

		if (!cpu->present)
			continue;
		printf("%s{\"cpu\": %zu, \"frequency_changes\": %llu, \"measurements\": %llu",
		       comma, i, cpu->changes, cpu->measurements);
		put_json_optional("min_khz", cpu->min_khz, cpu->min_khz);
		put_json_optional("max_khz", cpu->max_khz, cpu->max_khz);
		putchar('}');
		comma = ", ";
	}
	printf("], \"gap_count\": %llu, \"gaps\": [", history->gap_count);
	for (size_t i = 0; i < MIN(history->gap_count, HISTORY_GAPS_MAX); i++) {
		const struct history_gap *gap = &history->gaps[i];

		printf("%s{\"kind\": \"%s\", \"time\": %llu, \"cpu\": %u, \"lost\": %llu}",
		       i ? ", " : "", gap_keys[gap->kind], gap->time, gap->cpu, gap->lost);
	}
	fputs("]}", stdout);
}

static void put_counter(const struct info_time *info)
{
	const struct rubato_counter_description *counter = info->counter;

	printf("\n%-13s", "Counter");
	put_counter_name(info, escape_text);
	printf(", %s%g MHz", counter->properties & RUBATO_COUNTER_SCALES ? "up to " : "",
	       (double)counter->max_hz / 1e6);
	if (counter->width < 64)
		printf(", %u bits", counter->width);
	for (size_t i = 0; i < ARRAY_SIZE(properties); i++)
		fputs(counter->properties & properties[i].bit ? properties[i].set :
								properties[i].clear,
		      stdout);
	printf("\n%-13s", "Error bound");
	if (info->has_bounds)
		printf("%s at worst", value_time(info->worst_error).text);
	else
		fputs("add --events to find the worst in a trace this large", stdout);
	if (info->unbounded)
		printf(", and none for %s events during suspend",
		       value_count(info->unbounded).text);
	putchar('\n');
}

static void put_frequency(const struct history_cpu *cpu)
{
	if (!cpu->max_khz) {
		puts(cpu->has_unknown ?
			     "not known: the hardware chose it, and it was not measured" :
			     "not known");
		return;
	}
	if (!cpu->measurements || cpu->changes)
		printf("%s change%s, ", value_count(cpu->changes).text,
		       cpu->changes == 1 ? "" : "s");
	printf("%u", (cpu->min_khz + 500) / 1000);
	if ((cpu->max_khz + 500) / 1000 != (cpu->min_khz + 500) / 1000)
		printf(" to %u", (cpu->max_khz + 500) / 1000);
	if (cpu->measurements)
		puts(" MHz, with measured averages");
	else
		puts(cpu->has_unknown ? " MHz, and at times not known" : " MHz");
}

static void put_frequencies(const struct history *history)
{
	bool any = false;

	for (size_t i = 0; i < history->cpu_count; i++) {
		const struct history_cpu *cpu = &history->cpus[i];

		if (!cpu->max_khz && !cpu->changes && !cpu->has_unknown)
			continue;
		printf("%-13sCPU %zu: ", any ? "" : "Frequency", i);
		put_frequency(cpu);
		any = true;
	}
	if (!any)
		printf("%-13snot reported\n", "Frequency");
}

static void put_gap(const struct history_gap *gap)
{
	printf("%-13sat %llu.%09llu, ", "Gap", gap->time / NS_PER_SECOND,
	       gap->time % NS_PER_SECOND);
	if (gap->kind == HISTORY_ZERO_FREQUENCY)
		printf("CPU %u reported a frequency of zero, which is taken as unknown\n",
		       gap->cpu);
	else if (gap->kind == HISTORY_UNKNOWN_CPU)
		printf("a change was reported for CPU %u, which does not exist\n", gap->cpu);
	else
		printf("the frequency channel of CPU %u had lost %s records\n", gap->cpu,
		       value_count(gap->lost).text);
}

void info_time_print_text(const struct info_time *info)
{
	const struct history *history = &info->history;

	put_counter(info);
	put_frequencies(history);
	if (history->suspends)
		printf("%-13s%llu\n", "Suspends", history->suspends);
	if (history->wall.count > 1)
		printf("%-13s%zu\n", "Clock steps", history->wall.count - 1);
	for (size_t i = 0; i < MIN(history->gap_count, HISTORY_GAPS_MAX); i++)
		put_gap(&history->gaps[i]);
	if (history->gap_count > HISTORY_GAPS_MAX)
		printf("%-13sand %s more\n", "",
		       value_count(history->gap_count - HISTORY_GAPS_MAX).text);
}
