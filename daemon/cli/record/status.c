// SPDX-License-Identifier: MIT
#include "consumer/base/text/value.h"
#include "daemon/base/command.h"
#include "daemon/base/message.h"
#include "daemon/cli/record/control.h"

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_PROMETHEUS
};

static const char *const formats[] = { "text", "json", "prometheus", NULL };

static const struct option_spec options[] = {
	{ "format", 0, "FORMAT", &option_choice, 0, "text (default), json or prometheus", formats },
	{},
};

#define for_each_trace(trace, traces)                                            \
	for (size_t at_ = 0; at_ < json_object_array_length(traces) &&           \
			     ((trace) = json_object_array_get_idx(traces, at_)); \
	     at_++)

/* Paths and causes hold whatever other users typed. */
static void print_field(const char *label, const char *text)
{
	char prefix[16];

	snprintf(prefix, sizeof(prefix), "  %-9s", label);
	if (text)
		message_line(stdout, prefix, text);
}

static void print_options(json_object *spec)
{
	CLEANUP(free) char *text = NULL;
	struct json_object_iter option;
	size_t size;
	FILE *out = spec ? open_memstream(&text, &size) : NULL;

	if (!out)
		return;
	json_object_object_foreachC(spec, option)
		for (size_t i = 0; i < json_object_array_length(option.val); i++)
			fprintf(out, " --%s %s", option.key,
				json_object_get_string(json_object_array_get_idx(option.val, i)));
	if (!fclose(out) && size)
		print_field("options", text + 1);
}

static size_t count_doubts(json_object *trace)
{
	json_object *doubts = varlink_get(trace, "incomplete", json_type_array);

	return doubts ? json_object_array_length(doubts) : 0;
}

static void print_doubts(json_object *trace)
{
	json_object *doubts = varlink_get(trace, "incomplete", json_type_array);

	for (size_t i = 0; i < count_doubts(trace); i++)
		print_field("missing",
			    varlink_string(json_object_array_get_idx(doubts, i), "text"));
}

static void print_figures(json_object *trace)
{
#define COUNT(key) value_count(varlink_number(trace, key)).text
#define SIZE(key) value_size(varlink_number(trace, key)).text
#define TIME(key) value_time(varlink_number(trace, key)).text
	bool flight_recorder = json_object_object_get(trace, "history_ns");
	json_object *survivor = varlink_get(trace, "survivor", json_type_object);

	printf(" for %s\n", TIME("elapsed_ns"));
	printf("  events   %s, %s lost", COUNT("events"), COUNT("lost"));
	if (flight_recorder)
		printf(", %s overwritten", COUNT("overwritten"));
	if (varlink_number(trace, "frequency_lost"))
		printf("; %s frequency changes lost", COUNT("frequency_lost"));
	printf("\n  rate     %s a second, %s lost, over the last %s\n", COUNT("events_per_second"),
	       COUNT("lost_per_second"), TIME("rate_ns"));
	printf("  buffer   %s; the busiest CPU's is %s%% full", SIZE("buffer_bytes"),
	       COUNT("fill_percent"));
	if (flight_recorder)
		printf(", with %s of history", TIME("history_ns"));
	printf("\n  on disk  %s\n", SIZE("disk_bytes"));
	if (varlink_number(trace, "removed_chunks"))
		printf("  removed  %s events in %s %s (%s), by retention\n",
		       COUNT("removed_events"), COUNT("removed_chunks"),
		       flight_recorder ? "snapshots" : "chunks", SIZE("removed_bytes"));
	if (json_object_object_get(trace, "triggers_fired"))
		printf("  triggers %s fired, %s held off; %s spans evicted\n",
		       COUNT("triggers_fired"), COUNT("triggers_held_off"), COUNT("spans_evicted"));
	print_doubts(trace);
	print_field("survived", varlink_string(survivor, "text"));
	print_field("in", varlink_string(survivor, "path"));
	print_field("output", varlink_string(trace, "output"));
	print_options(varlink_get(trace, "options", json_type_object));
}

static void print_trace(json_object *trace)
{
	json_object *problem = varlink_get(trace, "problem", json_type_object);
	json_object *earlier = varlink_get(trace, "last_problem", json_type_object);

	printf("%s: %s, %s", varlink_string(trace, "name"), problem ? "UNHEALTHY" : "healthy",
	       varlink_string(trace, "state"));
	if (varlink_string(trace, "output"))
		print_figures(trace);
	else
		putchar('\n');
	print_field("problem", varlink_string(problem, "cause"));
	print_field("remedy", varlink_string(problem, "remedy"));
	if (!problem)
		print_field("earlier", varlink_string(earlier, "cause"));
}

static void print_text(json_object *report, json_object *traces)
{
	json_object *trace, *fault = varlink_get(report, "config_problem", json_type_object);
	bool any = false;

	for_each_trace(trace, traces) {
		if (any)
			putchar('\n');
		print_trace(trace);
		any = true;
	}
	if (!any)
		puts("No trace is running.");
	if (fault)
		message("the configuration is faulty: %s", varlink_string(fault, "cause"));
}

static const struct metric {
	const char *name, *key;
	double scale;
	const char *help;
} metrics[] = {
	{ "healthy", "healthy", 1, "Whether the trace runs and its output works" },
	{ "lost_events_total", "lost", 1, "Events that were dropped" },
	{ "overwritten_events_total", "overwritten", 1, "Events that newer ones replaced" },
	{ "lost_frequency_changes_total", "frequency_lost", 1,
	  "Frequency changes that were dropped" },
	{ "chunks_total", "chunks", 1, "Chunks or snapshots finished" },
	{ "removed_chunks_total", "removed_chunks", 1,
	  "Chunks or snapshots that retention removed" },
	{ "removed_events_total", "removed_events", 1, "Events that retention removed" },
	{ "removed_bytes_total", "removed_bytes", 1, "Bytes that retention removed" },
	{ "triggers_fired_total", "triggers_fired", 1, "Triggers that took a snapshot" },
	{ "triggers_held_off_total", "triggers_held_off", 1,
	  "Triggers that came too soon after one" },
	{ "spans_evicted_total", "spans_evicted", 1, "Open spans that gave way to others" },
	{ "buffer_bytes", "buffer_bytes", 1, "Size of the buffers" },
	{ "buffer_fill_ratio", "fill_percent", 1e-2, "How full the busiest CPU's buffer is" },
	{ "history_seconds", "history_ns", 1e-9, "A flight recorder's reach on the busiest CPU" },
	{ "disk_bytes", "disk_bytes", 1, "Size of the output" },
	{ "elapsed_seconds", "elapsed_ns", 1e-9, "Time since the start" },
};

static void describe_metric(const char *name, const char *help)
{
	printf("# HELP rubato_%s %s.\n# TYPE rubato_%s %s\n", name, help, name,
	       strstr(name, "_total") ? "counter" : "gauge");
}

/* A trace's name needs no escaping. */
static void print_sample(const char *name, json_object *trace, double value)
{
	printf("rubato_%s{trace=\"%s\"} %.15g\n", name, varlink_string(trace, "name"), value);
}

static void print_prometheus(json_object *report, json_object *traces)
{
	json_object *trace;

	describe_metric("config_ok", "Whether the configuration was sound at the last reload");
	printf("rubato_config_ok %d\n", !json_object_object_get(report, "config_problem"));
	describe_metric("paused", "Whether the trace is paused");
	for_each_trace(trace, traces)
		print_sample("paused", trace, !strcmp(varlink_string(trace, "state"), "paused"));
	describe_metric("incomplete", "Whether the kernel may have withheld events from the trace");
	for_each_trace(trace, traces)
		print_sample("incomplete", trace, count_doubts(trace) > 0);
	/* Not `events`, which falls as they are overwritten or turn out lost. */
	describe_metric("events_total", "Events that happened: kept, overwritten or lost");
	for_each_trace(trace, traces)
		print_sample("events_total", trace,
			     varlink_number(trace, "events") + varlink_number(trace, "lost") +
				     varlink_number(trace, "overwritten"));
	for (const struct metric *metric = metrics; metric < metrics + ARRAY_SIZE(metrics);
	     metric++) {
		describe_metric(metric->name, metric->help);
		for_each_trace(trace, traces) {
			json_object *value = json_object_object_get(trace, metric->key);

			if (value)
				print_sample(metric->name, trace,
					     json_object_get_double(value) * metric->scale);
		}
	}
}

static int run(void *settings, int argc, char **argv, struct error *error)
{
	int format = *(int *)settings, ret;
	json_object *traces, *trace;
	CLIENT_REPLY(reply);

	ret = argc ? control_call("Status", argv[0], &reply, error) :
		     client_call("Status", NULL, &reply, error);
	if (format == FORMAT_PROMETHEUS && !error->usage) {
		describe_metric("up", "Whether rubatod answered");
		printf("rubato_up %d\n", !ret || ret == -ESRCH);
	}
	if (ret)
		return ret;
	traces = varlink_get(reply.parameters, "traces", json_type_array);
	if (!traces)
		return error_set(error, -EPROTO, "rubatod's answer lists no traces");
	if (format == FORMAT_JSON)
		puts(json_object_to_json_string_ext(
			reply.parameters, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
						  JSON_C_TO_STRING_NOSLASHESCAPE));
	else
		(format == FORMAT_TEXT ? print_text : print_prometheus)(reply.parameters, traces);
	for_each_trace(trace, traces)
		if (!varlink_flag(trace, "healthy"))
			return EXIT_FAILURE;
	return 0;
}

const struct command command_status = {
	.name = "status",
	.usage = "[NAME] [OPTIONS]",
	.summary = "Show the running traces, and exit with 1 if one is unhealthy",
	.groups = { { .table = options } },
	.settings_size = sizeof(int),
	.max_operands = 1,
	.run = run,
};
