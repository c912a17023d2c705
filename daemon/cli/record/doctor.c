// SPDX-License-Identifier: MIT
#include "consumer/base/cleanup.h"
#include "consumer/base/text/json_write.h"
#include "daemon/base/command.h"
#include "daemon/recorder/ftrace/open.h"
#include "daemon/recorder/module/diagnosis.h"
#include "daemon/recorder/module/module.h"

#define COUNTERS_MAX 32

struct settings {
	int json;
};

struct report {
	bool can_trace;
	enum recorder_kind recorder; /* that a trace would take */
	struct diagnosis diagnosis;
	struct rubato_counter_description counters[COUNTERS_MAX]; /* the default first */
	size_t counter_count;
};

static const char *const formats[] = { "text", "json", NULL };
static const char *const statuses[] = { "ok", "warning", "problem" };

static const struct option_spec options[] = { { "format", 0, "FORMAT", &option_choice,
						offsetof(struct settings, json), "text or json",
						formats },
					      {} };

static const struct {
	u32 bit;
	const char *key, *phrase;
} properties[] = {
	{ RUBATO_COUNTER_IS_CLOCK, "is_clock", "the kernel's own clock" },
	{ RUBATO_COUNTER_SHARED, "shared", "the same on every CPU" },
	{ RUBATO_COUNTER_SCALES, "scales", "scales with the CPU's frequency" },
	{ RUBATO_COUNTER_ANNOUNCED, "announced", "changes are announced" },
	{ RUBATO_COUNTER_STOPS_IN_IDLE, "stops_in_idle", "stops in idle" },
	{ RUBATO_COUNTER_UNTRUSTED, "untrusted", "not trusted" },
};

static int read_counters(struct recorder *recorder, struct report *report, struct error *error)
{
	while (report->counter_count < COUNTERS_MAX) {
		int ret = recorder->ops->list_counter(recorder, report->counter_count,
						      &report->counters[report->counter_count]);

		if (ret == -ENOENT)
			break;
		if (ret < 0)
			return error_errno(error, ret, "cannot list the module's counters");
		report->counter_count++;
	}
	return 0;
}

static const char *default_reason(const struct report *report)
{
	if (report->recorder == RECORDER_FTRACE)
		return "the ftrace recorder has no other";
	if (!(report->counters[0].properties & RUBATO_COUNTER_IS_CLOCK))
		return "it is the cheapest counter that is safe here";
	if (report->counter_count == 1)
		return "this machine has no cheaper counter";
	return "no cheaper counter can be trusted here";
}

static void print_text(const struct report *report)
{
	for (size_t i = 0; i < DIAGNOSIS_CHECKS; i++) {
		const struct finding *finding = &report->diagnosis.findings[i];

		printf("%-8s %-10s %s\n", statuses[finding->status], finding->check, finding->text);
		if (*finding->remedy)
			printf("%-19s -> %s\n", "", finding->remedy);
	}
	if (report->counter_count)
		printf("\nThe default counter is %s: %s. --counter chooses from:\n",
		       report->counters[0].name, default_reason(report));
	for (size_t i = 0; i < report->counter_count; i++) {
		const struct rubato_counter_description *counter = &report->counters[i];

		printf("  %-8s %.6g MHz, %u bits", counter->name, (double)counter->max_hz / 1e6,
		       counter->width);
		for (size_t j = 0; j < ARRAY_SIZE(properties); j++)
			if (counter->properties & properties[j].bit)
				printf(", %s", properties[j].phrase);
		putchar('\n');
	}
	if (report->recorder == RECORDER_FTRACE)
		puts("\nReady to trace, with the ftrace recorder.");
	else
		puts(report->can_trace ? "\nReady to trace." : "\nTracing cannot work here yet.");
}

/* An empty text becomes null. */
static void write_text(struct json *json, const char *key, const char *text)
{
	json_string(json, key, *text ? text : NULL);
}

static void write_finding(struct json *json, const struct finding *finding)
{
	json_open(json, NULL, '{');
	write_text(json, "check", finding->check);
	write_text(json, "status", statuses[finding->status]);
	write_text(json, "text", finding->text);
	write_text(json, "remedy", finding->remedy);
	json_close(json, '}');
}

static void write_counter(struct json *json, const struct rubato_counter_description *counter)
{
	json_open(json, NULL, '{');
	write_text(json, "name", counter->name);
	json_unsigned(json, "max_hz", counter->max_hz);
	json_unsigned(json, "width", counter->width);
	for (size_t i = 0; i < ARRAY_SIZE(properties); i++)
		json_flag(json, properties[i].key, counter->properties & properties[i].bit);
	json_close(json, '}');
}

static int print_json(const struct report *report)
{
	struct json *json = &JSON_IN_MEMORY;

	json_open(json, NULL, '{');
	json_flag(json, "can_trace", report->can_trace);
	json_string(json, "recorder", report->can_trace ? recorder_names[report->recorder] : NULL);
	json_open(json, "checks", '[');
	for (size_t i = 0; i < DIAGNOSIS_CHECKS; i++)
		write_finding(json, &report->diagnosis.findings[i]);
	json_close(json, ']');
	write_text(json, "default_counter", report->counters[0].name);
	json_string(json, "default_counter_reason",
		    report->counter_count ? default_reason(report) : NULL);
	json_open(json, "counters", '[');
	for (size_t i = 0; i < report->counter_count; i++)
		write_counter(json, &report->counters[i]);
	json_close(json, ']');
	json_close(json, '}');
	return json_print(json, stdout);
}

static int examine(struct report *report, struct error *error)
{
	CLEANUP(recorder_free) struct recorder *module = NULL, *ftrace = NULL;
	struct error no_module = { 0 }, no_ftrace = { 0 };
	int kind = recorder_choose(RECORDER_AUTO, error);
	struct recorder *chosen;
	struct system system;

	if (kind < 0)
		return kind;
	module_open(&module, &no_module);
	if (kind == RECORDER_MODULE)
		error_describe(&no_ftrace, -EPERM, "RUBATO_RECORDER rules it out");
	else
		ftrace_open(&ftrace, &no_ftrace);
	system_inspect(&system);
	diagnosis_make(&report->diagnosis, &system, module ? NULL : &no_module,
		       module ? module_info(module) : NULL, ftrace ? NULL : &no_ftrace);
	chosen = module && kind != RECORDER_FTRACE ? module : ftrace;
	if (!chosen)
		return 0;
	report->can_trace = true;
	report->recorder = chosen->kind;
	return read_counters(chosen, report, error);
}

static int run(void *data, int argc, char **argv, struct error *error)
{
	const struct settings *settings = data;
	struct report report = { 0 };
	int ret = examine(&report, error);

	if (ret)
		return ret;
	if (settings->json)
		ret = print_json(&report);
	else
		print_text(&report);
	if (ret)
		return ret;
	return report.can_trace ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command command_doctor = {
	.name = "doctor",
	.usage = "[OPTIONS]",
	.summary = "Say what stops tracing here, and the remedy",
	.details = "Loads the module if it is installed. Exits with 1 if tracing cannot work.\n",
	.groups = { { NULL, options } },
	.settings_size = sizeof(struct settings),
	.run = run,
};
