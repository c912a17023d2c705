// SPDX-License-Identifier: MIT
#include "consumer/base/text/value.h"
#include "consumer/present/export/export.h"
#include "daemon/base/command.h"
#include "daemon/base/message.h"

struct settings {
	char *output;
	bool force;
	bool compress;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option_spec options[] = {
	{ "output", 'o', "PATH", &option_string, FIELD(output),
	  "where the copy goes: a folder, or FILE.rbt" },
	{ "force", 0, NULL, &option_flag, FIELD(force), "replace a trace that is already there" },
	{ "compress", 0, NULL, &option_flag, FIELD(compress), "compress a flat file" },
	{}
};

static void tell_damage(struct export_job *job, const char *damage)
{
	message("%s", damage);
}

static bool is_torn(const struct rubato_trace *trace)
{
	for (size_t i = 0; i < trace->stream_count; i++) {
		const struct trace_stream *stream = trace->streams[i];

		if (!stream->count || !packet_ends_stream(&stream->packets[stream->count - 1]))
			return true;
	}
	return false;
}

static void summarise(const struct export_job *job)
{
	if (!job->damaged)
		message("found no damage");
	if (job->missing)
		message("%s events are missing, by the counts of the packets that remain",
			value_count(job->missing).text);
	if (is_torn(job->trace))
		message("the end is torn off, and nothing can tell how many events followed it");
	if (job->lost > job->missing)
		message("%s events had been lost while recording",
			value_count(job->lost - job->missing).text);
	message("wrote %s events to %s", value_count(job->events).text, job->path);
}

static int run(void *data, int argc, char **argv, struct error *error)
{
	CLEANUP(rubato_trace_close) struct rubato_trace *trace = NULL;
	const struct settings *settings = data;
	struct export_job job = { .path = settings->output,
				  .owner = folder_sudo_owner(),
				  .force = settings->force,
				  .compress = settings->compress,
				  .on_damage = tell_damage };
	int ret;

	if (!argc)
		return error_usage(error, "name the trace to repair");
	if (!settings->output)
		return error_usage(error, "say where the sound copy goes, with -o");
	message_keep_out_of(settings->output);
	ret = trace_open((const char *const *)argv, argc, &trace, error);
	job.trace = trace;
	ret = ret ?: export_copy(&job, false, error);
	if (!ret)
		summarise(&job);
	return ret;
}

const struct command command_repair = {
	.name = "repair",
	.usage = "TRACE... -o PATH [OPTIONS]",
	.summary = "Write a sound copy of a torn or damaged trace, and say what was lost",
	.details = "The trace itself is never changed. Either form can be copied into either.\n\n"
		   "Examples:\n"
		   "  rubato repair crashed.rbt -o sound.rbt\n"
		   "  rubato repair build.rbt -o build.trace && babeltrace2 build.trace\n",
	.groups = { { NULL, options } },
	.settings_size = sizeof(struct settings),
	.max_operands = -1,
	.run = run,
};
