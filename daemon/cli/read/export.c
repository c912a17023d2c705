// SPDX-License-Identifier: MIT
#include "consumer/present/export/export.h"

#include "consumer/base/text/value.h"
#include "daemon/base/command.h"
#include "daemon/base/message.h"
#include "daemon/cli/read/reading.h"

struct export_settings {
	struct reading_options reading;
	char *format;
	char *output;
	char *weight;
	bool force;
	bool compress;
};

#define FIELD(name) offsetof(struct export_settings, name)
#define LISTED(name) " " #name

static const struct option_spec export_options[] = {
	{ "format", 0, "FORMAT", &option_string, FIELD(format), "one of:" EXPORT_FORMATS(LISTED),
	  export_format_names },
	{ "output", 'o', "PATH", &option_string, FIELD(output), "where to write it" },
	{ "force", 0, NULL, &option_flag, FIELD(force), "replace an earlier export" },
	{ "compress", 0, NULL, &option_flag, FIELD(compress), "with --format flat: use zstd" },
	{ "weight", 0, "WEIGHT", &option_string, FIELD(weight),
	  "with --format folded: cpu, offcpu, wall, count or duration", export_weight_names },
	{ 0 }
};

static void warn(struct export_job *job, const char *damage)
{
	message("warning: %s", damage);
}

static int check_settings(const struct export_settings *settings, int *format, struct error *error)
{
	if (!settings->format) {
		error_usage(error, "export needs a format");
		return error_remedy(error, "add --format and one of:" EXPORT_FORMATS(LISTED));
	}
	if (value_parse_choice(settings->format, export_format_names, format, error))
		return error_prefix(error, "--format");
	if (settings->compress && strcmp(export_format_names[*format], "flat") != 0)
		return error_usage(error, "--compress needs --format flat");
	if (!settings->output) {
		error_usage(error, "export needs a place to write to");
		return error_remedy(error, "add -o PATH");
	}
	return 0;
}

static int choose_weight(const struct export_settings *settings, int format, struct export_job *job,
			 struct error *error)
{
	if (!settings->weight)
		return 0;
	if (strcmp(export_format_names[format], "folded") != 0)
		return error_usage(error, "--weight needs --format folded");
	if (value_parse_choice(settings->weight, export_weight_names, &job->weight, error))
		return error_prefix(error, "--weight");
	job->has_weight = true;
	return 0;
}

static int run_export(void *data, int argc, char **argv, struct error *error)
{
	CLEANUP(reading_close) struct reading reading = { 0 };
	const struct export_settings *settings = data;
	struct export_job job = { .path = settings->output,
				  .owner = folder_sudo_owner(),
				  .force = settings->force,
				  .compress = settings->compress,
				  .on_damage = warn };
	int format = 0, ret = check_settings(settings, &format, error);

	if (!ret && strcmp(export_format_names[format], "folded") != 0)
		message_keep_out_of(settings->output);
	if (ret)
		return ret;
	ret = choose_weight(settings, format, &job, error);
	if (ret)
		return ret;
	reading.pairs = !strcmp(export_format_names[format], "perfetto");
	ret = reading_open(&reading, &settings->reading, argc, argv, error);
	if (ret)
		return ret;
	job.trace = reading.trace;
	job.selection = reading.selection;
	ret = export_run(&job, format, error);
	if (ret)
		return ret;
	message("exported %s %s to %s; %s lost", value_count(job.events).text, job.unit ?: "events",
		job.path, value_count(job.lost).text);
	return job.damaged > 0;
}

const struct command command_export = {
	.name = "export",
	.usage = "[TRACE...] --format FORMAT -o PATH [OPTIONS]",
	.summary = "Rewrite a trace for another tool",
	.details =
		"  ctf           a folder of CTF 1.8 in nanoseconds, for babeltrace2\n"
		"  tracecompass  the same with the names that Trace Compass expects\n"
		"  perfetto      a file for the Perfetto UI\n"
		"  folded        stacks with their samples or nanoseconds, for flame graph tools\n"
		"  flat          the whole trace as one file, which every rubato command reads\n\n"
		"  rubato export build.trace --format perfetto -o build.pftrace --since +2s\n"
		"  rubato export build.trace --format folded -o - | flamegraph.pl >build.svg\n"
		"  rubato export build.trace --format folded --weight wall -o wall.folded\n",
	.groups = { { NULL, export_options },
		    { "Selection", reading_option_table, FIELD(reading) } },
	.settings_size = sizeof(struct export_settings),
	.max_operands = -1,
	.run = run_export,
};
