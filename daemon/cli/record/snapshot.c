// SPDX-License-Identifier: MIT
#include "consumer/store/sink/output.h"
#include "daemon/base/command.h"
#include "daemon/base/message.h"
#include "daemon/cli/record/control.h"
#include "daemon/control/spool.h"

struct settings {
	char *output;
	bool force;
	bool compress;
};

static const struct option_spec options[] = {
	{ "output", 'o', "PATH", &option_string, offsetof(struct settings, output),
	  "write it here, with your own rights" },
	{ "force", 0, NULL, &option_flag, offsetof(struct settings, force),
	  "replace a trace that is already there" },
	{ "compress", 0, NULL, &option_flag, offsetof(struct settings, compress),
	  "compress the flat file that -o names" },
	{},
};

/* The window comes first: --force removes nothing for a snapshot that cannot be had. */
static int fetch(const struct settings *settings, const char *name, struct error *error)
{
	struct output_config config = { settings->output, folder_sudo_owner(),
					.force = settings->force, .compress = settings->compress };
	CLEANUP(output_free) struct output *output = NULL;
	CLEANUP(free) struct sink_file *files = NULL;
	struct sink *sink;
	CLIENT_REPLY(reply);
	int ret = output_new(&config, &output, error) ?: control_call("Fetch", name, &reply, error);

	if (ret)
		return ret;
	files = spool_files(varlink_get(reply.parameters, "files", json_type_object));
	ret = files ? output_claim(output, error) : error_no_memory(error);
	ret = ret ?: output_begin(output, SERIES_SNAPSHOT, files, &sink, error);
	ret = ret ?: spool_replay(reply.descriptor, sink, error);
	ret = ret ?: output_finish(output, sink, error);
	if (!ret && !output_is_stream(settings->output))
		puts(settings->output);
	return ret;
}

static int run(void *argument, int argc, char **argv, struct error *error)
{
	const struct settings *settings = argument;

	message_keep_out_of(settings->output);
	if (settings->output)
		return fetch(settings, argv[0], error);
	if (settings->compress)
		return error_usage(error, "--compress needs -o FILE.rbt");
	return control_print_path("Snapshot", argv[0], error);
}

const struct command command_snapshot = {
	.name = "snapshot",
	.usage = "NAME [-o PATH]",
	.summary = "Save what a flight recorder holds, and print where",
	.details =
		"The recorder neither stops nor empties. Without -o, the daemon stores the snapshot.\n",
	.groups = { { .table = options } },
	.settings_size = sizeof(struct settings),
	.max_operands = 1,
	.run = run,
};
