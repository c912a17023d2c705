// SPDX-License-Identifier: MIT
#include <limits.h>
#include <string.h>

#include "consumer/base/cleanup.h"
#include "consumer/plugin/control.h"
#include "daemon/base/command.h"
#include "daemon/base/message.h"

struct settings {
	char *control;
};

static const struct option_spec options[] = {
	{ "control", 0, "SOCKET", &option_string, offsetof(struct settings, control),
	  "the receiver that was started with this --control" },
	{ 0 }
};

static const char *const verbs[] = {
	[PLUGIN_LIST] = "list", [PLUGIN_LOAD] = "load", [PLUGIN_UNLOAD] = "unload", NULL
};

static int describe(char *spec, struct error *error)
{
	static const char *const values[] = { "=TEXT", "", "=N", "=SIZE", "=TIME", "=FREQUENCY" };
	const struct rubato_plugin *plugin;
	char name[ADVICE_NAME_SIZE];

	if (loader_name(spec, name, error))
		return error_code(error);
	if (loader_open(spec, &plugin, error))
		return error_prefix(error, "plug-in %s", name);
	printf("%s: %s\n  reads %s\n", name, plugin->summary ?: "", plugin->events ?: "all events");
	for (const struct rubato_option *option = plugin->options; option && option->name;
	     option++) {
		char usage[64];

		snprintf(usage, sizeof(usage), "%s%s", option->name,
			 option->type < ARRAY_SIZE(values) ? values[option->type] : "");
		printf("  %-17s %s\n", usage, option->help ?: "");
	}
	return 0;
}

static int list_installed(void)
{
	bool failed = false;
	glob_t files;

	loader_list(&files);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		struct error error;

		if (i)
			putchar('\n');
		if (!describe(files.gl_pathv[i], &error))
			continue;
		message_error(&error);
		failed = true;
	}
	if (!files.gl_pathc)
		message("no plug-ins are installed, and none are in RUBATO_PLUGIN_PATH");
	globfree(&files);
	return failed;
}

static void print_running(const struct plugin_answer *answer)
{
	printf("%-16s %8s %12s %15s\n", "PLUG-IN", "PID", "BACKLOG", "MISSED PACKETS");
	for (const struct plugin_state *state = answer->plugins;
	     state < answer->plugins + answer->count; state++)
		printf("%-16.*s %8llu %12s %15llu\n", ADVICE_NAME_SIZE, state->name, state->pid,
		       value_size(state->backlog).text, state->missed);
}

/* The receiver has a folder of its own, so a plug-in's relative path is completed here. */
static int complete(int verb, const char *typed, char spec[PLUGIN_SPEC_MAX], struct error *error)
{
	bool is_relative = *typed != '/' && strcspn(typed, "/") < strcspn(typed, ",");
	char name[ADVICE_NAME_SIZE], folder[PATH_MAX] = "";

	if (loader_name(typed, name, error))
		return error_code(error);
	if (verb == PLUGIN_UNLOAD)
		typed = name;
	else if (is_relative && !getcwd(folder, sizeof(folder)))
		return error_errno(error, -errno, "cannot find the current folder");
	if (snprintf(spec, PLUGIN_SPEC_MAX, "%s%s%s", folder, *folder ? "/" : "", typed) >=
	    PLUGIN_SPEC_MAX)
		return error_usage(error, "the plug-in's path and options are too long");
	return 0;
}

static int run(void *argument, int argc, char **argv, struct error *error)
{
	const struct settings *settings = argument;
	char spec[PLUGIN_SPEC_MAX] = "";
	struct plugin_answer answer;
	int verb = PLUGIN_LIST, ret;

	if (argc && value_parse_choice(argv[0], verbs, &verb, error))
		return error_code(error);
	if (verb == PLUGIN_LIST && argc > 1)
		return describe(argv[1], error);
	if (verb == PLUGIN_LIST && !settings->control)
		return list_installed();
	if (verb != PLUGIN_LIST && (argc < 2 || !settings->control))
		return error_usage(error, "%s needs a plug-in, and a receiver's --control",
				   verbs[verb]);
	ret = verb == PLUGIN_LIST ? 0 : complete(verb, argv[1], spec, error);
	ret = ret ?: plugin_control_call(settings->control, verb, spec, &answer, error);
	if (!ret && verb == PLUGIN_LIST)
		print_running(&answer);
	return ret;
}

const struct command command_plugin = {
	.name = "plugin",
	.usage = "list|load|unload [NAME[,OPTION=VALUE...]] [--control SOCKET]",
	.summary = "List plug-ins, or load and unload them while a receiver runs",
	.details = "Without --control, list shows the installed plug-ins and their options.\n\n"
		   "  rubato plugin load tuner,floor=2GHz --control /run/board.sock\n"
		   "  rubato plugin unload tuner --control /run/board.sock\n",
	.groups = { { .table = options } },
	.settings_size = sizeof(struct settings),
	.max_operands = 2,
	.run = run,
};
