// SPDX-License-Identifier: MIT
#include "daemon/base/command.h"
#include "daemon/cli/read/hosting.h"
#include "daemon/cli/read/reading.h"

struct settings {
	struct hosting_options hosting;
	struct reading_options reading;
};

static int run(void *argument, int argc, char **argv, struct error *error)
{
	CLEANUP(reading_close) struct reading reading = { .pairs = true };
	const struct settings *settings = argument;
	struct worker_trace stored;
	struct plugin_host_config config = { .stored = &stored, .output = STDOUT_FILENO };
	struct plugin_host *host;
	int ret;

	if (!settings->hosting.plugins.count) {
		error_usage(error, "no plug-in was named");
		return error_remedy(error, "add --plugin NAME; 'rubato plugin list' shows them");
	}
	ret = reading_open(&reading, &settings->reading, argc, argv, error);
	stored = (struct worker_trace){ reading.trace, reading.selection };
	ret = ret ?: hosting_start(&settings->hosting, &config, &host, error);
	return ret ?: !plugin_host_finish(host);
}

const struct command command_analyse = {
	.name = "analyse",
	.usage = "[TRACE...] --plugin NAME [OPTIONS]",
	.summary = "Run plug-ins on a stored trace",
	.details = "Their advice is printed, and not applied.\n\n"
		   "  rubato analyse build.trace --plugin profiler,order=hot.txt\n"
		   "  rubato analyse --comm nginx --plugin detector,model=nginx.model,learn\n",
	/* A plug-in chooses its own events, so the selection's first option, -e, is left out. */
	.groups = { { NULL, hosting_option_table, offsetof(struct settings, hosting) },
		    { "Selection", reading_option_table + 1, offsetof(struct settings, reading) } },
	.settings_size = sizeof(struct settings),
	.max_operands = -1,
	.run = run,
};
