// SPDX-License-Identifier: MIT
#include <json.h>

#include "consumer/base/cleanup.h"
#include "daemon/base/command.h"
#include "daemon/recorder/module/diagnosis.h"
#include "daemon/recorder/module/module.h"

#define COUNTERS_MAX 32

struct settings {
	int json;
};

struct report {
	bool can_trace;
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

static int read_counters(int module, struct report *report, struct error *error)
{
	while (report->counter_count < COUNTERS_MAX) {
		struct rubato_counter_info info = { .index = report->counter_count };
		int ret = module_call(module, RUBATO_IOC_COUNTER_INFO, &info);

		if (ret == -ENOENT)
			break;
		if (ret < 0)
			return error_errno(error, ret, "cannot list the module's counters");
		report->counters[report->counter_count++] = info.counter;
	}
	return 0;
}

static const char *default_reason(const struct report *report)
{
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
	printf("\n%s\n", report->can_trace ? "Ready to trace." : "Tracing cannot work here yet.");
}

/* An empty text becomes null. */
static void add_text(struct json_object *object, const char *key, const char *text)
{
	json_object_object_add(object, key, *text ? json_object_new_string(text) : NULL);
}

static struct json_object *finding_to_json(const struct finding *finding)
{
	struct json_object *object = json_object_new_object();

	add_text(object, "check", finding->check);
	add_text(object, "status", statuses[finding->status]);
	add_text(object, "text", finding->text);
	add_text(object, "remedy", finding->remedy);
	return object;
}

static struct json_object *counter_to_json(const struct rubato_counter_description *counter)
{
	struct json_object *object = json_object_new_object();

	add_text(object, "name", counter->name);
	json_object_object_add(object, "max_hz", json_object_new_uint64(counter->max_hz));
	json_object_object_add(object, "width", json_object_new_uint64(counter->width));
	for (size_t i = 0; i < ARRAY_SIZE(properties); i++)
		json_object_object_add(
			object, properties[i].key,
			json_object_new_boolean(!!(counter->properties & properties[i].bit)));
	return object;
}

static void print_json(const struct report *report)
{
	struct json_object *root = json_object_new_object();
	struct json_object *checks = json_object_new_array(), *counters = json_object_new_array();

	for (size_t i = 0; i < DIAGNOSIS_CHECKS; i++)
		json_object_array_add(checks, finding_to_json(&report->diagnosis.findings[i]));
	for (size_t i = 0; i < report->counter_count; i++)
		json_object_array_add(counters, counter_to_json(&report->counters[i]));
	json_object_object_add(root, "can_trace", json_object_new_boolean(report->can_trace));
	json_object_object_add(root, "checks", checks);
	add_text(root, "default_counter", report->counters[0].name);
	add_text(root, "default_counter_reason",
		 report->counter_count ? default_reason(report) : "");
	json_object_object_add(root, "counters", counters);
	puts(json_object_to_json_string_ext(root, JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(root);
}

static int run(void *data, int argc, char **argv, struct error *error)
{
	const struct settings *settings = data;
	struct rubato_module_info info = { 0 };
	struct error failure = { 0 };
	CLEANUP(close) int module = module_try_open(&info, &failure);
	struct report report = { .can_trace = module >= 0 };
	struct system system;
	int ret = report.can_trace ? read_counters(module, &report, error) : 0;

	if (ret)
		return ret;
	system_inspect(&system);
	diagnosis_make(&report.diagnosis, &system, report.can_trace ? NULL : &failure, &info);
	if (settings->json)
		print_json(&report);
	else
		print_text(&report);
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
