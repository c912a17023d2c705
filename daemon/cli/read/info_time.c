// SPDX-License-Identifier: MIT
#include "daemon/cli/read/info_time.h"

#include <sys/param.h>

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
		if (item->stamp.error == RUBATO_ERROR_UNKNOWN) {
			info->unbounded++;
			continue;
		}
		info->bounded++;
		info->worst_error = MAX(info->worst_error, item->stamp.error);
	}
	return ret;
}

static void write_counter(struct json *json, const struct rubato_counter_description *counter)
{
	json_open(json, "counter", '{');
	json_bytes(json, "name", counter->name, strnlen(counter->name, sizeof(counter->name)));
	json_unsigned(json, "max_hz", counter->max_hz);
	json_unsigned(json, "width", counter->width);
	for (size_t i = 0; i < ARRAY_SIZE(properties); i++)
		json_flag(json, properties[i].key, counter->properties & properties[i].bit);
	json_close(json, '}');
}

static void write_cpu(struct json *json, size_t number, const struct history_cpu *cpu)
{
	json_open(json, NULL, '{');
	json_unsigned(json, "cpu", number);
	json_unsigned(json, "frequency_changes", cpu->changes);
	json_unsigned(json, "measurements", cpu->measurements);
	json_optional(json, "min_khz", cpu->min_khz, cpu->min_khz);
	json_optional(json, "max_khz", cpu->max_khz, cpu->max_khz);
	json_close(json, '}');
}

static void write_gap(struct json *json, const struct history_gap *gap)
{
	json_open(json, NULL, '{');
	json_string(json, "kind", gap_keys[gap->kind]);
	json_unsigned(json, "time", gap->time);
	json_unsigned(json, "cpu", gap->cpu);
	json_unsigned(json, "lost", gap->lost);
	json_close(json, '}');
}

void info_time_write_json(const struct info_time *info, struct json *json)
{
	const struct history *history = &info->history;

	json_open(json, "time", '{');
	write_counter(json, info->counter);
	json_optional(json, "worst_error_ns", info->worst_error,
		      info->has_bounds && (info->bounded || !info->unbounded));
	json_optional(json, "unbounded_events", info->unbounded, info->has_bounds);
	json_optional(json, "history_start", history->start, history->start);
	json_unsigned(json, "suspends", history->suspends);
	json_unsigned(json, "wall_clock_steps", history->wall.count - 1);
	json_open(json, "cpus", '[');
	for (size_t i = 0; i < history->cpu_count; i++)
		if (history->cpus[i].present)
			write_cpu(json, i, &history->cpus[i]);
	json_close(json, ']');
	json_unsigned(json, "gap_count", history->gap_count);
	json_open(json, "gaps", '[');
	for (size_t i = 0; i < MIN(history->gap_count, HISTORY_GAPS_MAX); i++)
		write_gap(json, &history->gaps[i]);
	json_close(json, ']');
	json_close(json, '}');
}

static void put_counter(const struct info_time *info)
{
	const struct rubato_counter_description *counter = info->counter;
	char name[ESCAPE_GROWTH * sizeof(counter->name) + 1];

	*escape_text(name, counter->name, strnlen(counter->name, sizeof(counter->name))) = '\0';
	printf("\n%-13s%s", "Counter", name);
	printf(", %s%g MHz", counter->properties & RUBATO_COUNTER_SCALES ? "up to " : "",
	       (double)counter->max_hz / 1e6);
	if (counter->width < 64)
		printf(", %u bits", counter->width);
	for (size_t i = 0; i < ARRAY_SIZE(properties); i++)
		fputs(counter->properties & properties[i].bit ? properties[i].set :
								properties[i].clear,
		      stdout);
	printf("\n%-13s", "Error bound");
	if (info->unbounded && !info->bounded) {
		puts("not known");
		return;
	}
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
