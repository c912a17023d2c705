// SPDX-License-Identifier: MIT
#include <string.h>

#include "consumer/store/sink/folder.h"
#include "daemon/base/command.h"
#include "daemon/base/message.h"
#include "daemon/cli/record/control.h"
#include "daemon/control/spec.h"
#include "daemon/events/places/code/path.h"

static int prepend_folder(char **text, const char *quote, struct error *error)
{
	CLEANUP(free) char *folder = getcwd(NULL, 0);
	char *whole;

	if (!folder)
		return error_errno(error, -errno, "cannot tell the current folder");
	if (*quote && strstr(folder, quote))
		return error_usage(error, "give the whole path in '%s'", *text);
	if (asprintf(&whole, "%s%s%s/%s", quote, strcmp(folder, "/") ? folder : "", quote, *text) <
	    0)
		return error_no_memory(error);
	free(*text);
	*text = whole;
	return 0;
}

static bool names_relative_program(const char *command)
{
	return command && !strchr("/~$'\"", *command) && command[strcspn(command, "/ \t")] == '/';
}

static int run(void *settings, int argc, char **argv, struct error *error)
{
	struct folder_owner owner = folder_sudo_owner();
	struct trace_options *options = settings;
	int ret = control_check_name(argv[0], error);
	json_object *parameters, *spec, *warnings;
	CLIENT_REPLY(reply);

	/* The daemon runs in another folder. */
	if (!ret && spec_is_relative(options->output))
		ret = prepend_folder(&options->output, "", error);
	if (!ret && names_relative_program(options->hook))
		ret = prepend_folder(&options->hook, "'", error);
	for (size_t i = 0; !ret && i < options->events.count; i++)
		ret = probe_paths_complete(&options->events.items[i], error);
	if (ret)
		return ret;
	spec = spec_from_options(options);
	if (!spec)
		return error_no_memory(error);
	parameters = varlink_put(varlink_put_string(NULL, "name", argv[0]), "options", spec);
	if (owner.set)
		varlink_put_number(varlink_put_number(parameters, "uid", owner.uid), "gid",
				   owner.gid);
	ret = client_call("Start", parameters, &reply, error);
	if (ret)
		return ret;
	warnings = varlink_get(reply.parameters, "warnings", json_type_array);
	for (size_t i = 0; warnings && i < json_object_array_length(warnings); i++)
		message("%s", json_object_get_string(json_object_array_get_idx(warnings, i)));
	message("'%s' is recording; its %s go to %s", argv[0],
		options->mode == RUBATO_MODE_OVERWRITE ? "snapshots" : "chunks",
		varlink_string(reply.parameters, "output"));
	return 0;
}

const struct command command_start = {
	.name = "start",
	.usage = "NAME [OPTIONS]",
	.summary = "Start a trace that rubatod keeps running",
	.details =
		"Without -o, it goes to the daemon's state folder. Only root may give -o and --hook.\n\n"
		"Examples:\n"
		"  rubato start flight --mode overwrite --buffer 16M\n"
		"  rubato start week --rotate-every 1h --keep-for 7d --keep-size 20G\n",
	.groups = { { NULL, trace_option_table } },
	.settings_size = sizeof(struct trace_options),
	.max_operands = 1,
	.run = run,
};
