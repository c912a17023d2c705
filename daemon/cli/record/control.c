// SPDX-License-Identifier: MIT
/* The commands that are one call to the daemon, and take no option. */
#include "daemon/cli/record/control.h"

#include "consumer/base/text/value.h"
#include "daemon/base/command.h"
#include "daemon/base/message.h"
#include "daemon/control/spec.h"

int control_check_name(const char *name, struct error *error)
{
	return name ? spec_check_name(name, error) :
		      error_usage(error, "the trace's name is missing");
}

int control_call(const char *method, const char *name, struct client_reply *reply,
		 struct error *error)
{
	return control_check_name(name, error) ?:
		       client_call(method, varlink_put_string(NULL, "name", name), reply, error);
}

int control_print_path(const char *method, const char *name, struct error *error)
{
	CLIENT_REPLY(reply);
	int ret = control_call(method, name, &reply, error);

	if (!ret)
		puts(varlink_string(reply.parameters, "path") ?: "");
	return ret;
}

static int run_pause(void *settings, int argc, char **argv, struct error *error)
{
	return control_call("Pause", argv[0], NULL, error);
}

static int run_resume(void *settings, int argc, char **argv, struct error *error)
{
	return control_call("Resume", argv[0], NULL, error);
}

static int run_rotate(void *settings, int argc, char **argv, struct error *error)
{
	return control_print_path("Rotate", argv[0], error);
}

/* Returns whether anything may be missing that is not counted. */
static bool tell_doubts(json_object *trace)
{
	json_object *doubts = varlink_get(trace, "incomplete", json_type_array);
	bool uncounted = false;

	for (size_t i = 0; doubts && i < json_object_array_length(doubts); i++) {
		json_object *doubt = json_object_array_get_idx(doubts, i);

		message("%s", varlink_string(doubt, "text"));
		uncounted |= !varlink_flag(doubt, "counted");
	}
	return uncounted;
}

static int run_stop(void *settings, int argc, char **argv, struct error *error)
{
	CLIENT_REPLY(reply);
	int ret = control_call("Stop", argv[0], &reply, error);
	json_object *trace = varlink_get(reply.parameters, "trace", json_type_object);
	struct retention_toll removed = { varlink_number(trace, "removed_chunks"),
					  varlink_number(trace, "removed_events"),
					  varlink_number(trace, "removed_bytes") };
	bool snapshots = json_object_object_get(trace, "history_ns");
	bool uncounted = tell_doubts(trace);

	if (varlink_string(trace, "output"))
		message("recorded %llu events in %s, %llu lost%s: %s (%s)%s",
			varlink_number(trace, "events"),
			value_time(varlink_number(trace, "elapsed_ns")).text,
			varlink_number(trace, "lost"), uncounted ? ", incomplete" : "",
			varlink_string(trace, "output"),
			value_size(varlink_number(trace, "disk_bytes")).text,
			retention_summary(&removed, snapshots).text);
	return ret;
}

static int run_reload(void *settings, int argc, char **argv, struct error *error)
{
	return client_call("Reload", NULL, NULL, error);
}

const struct command command_pause = {
	.name = "pause",
	.usage = "NAME",
	.summary = "Record no events in a running trace, only frequency changes",
	.max_operands = 1,
	.run = run_pause,
};

const struct command command_resume = {
	.name = "resume",
	.usage = "NAME",
	.summary = "Record events again after a pause",
	.max_operands = 1,
	.run = run_resume,
};

const struct command command_rotate = {
	.name = "rotate",
	.usage = "NAME",
	.summary = "Finish a running trace's chunk, print its path and begin the next",
	.max_operands = 1,
	.run = run_rotate,
};

const struct command command_stop = {
	.name = "stop",
	.usage = "NAME",
	.summary = "End a running trace, and wait until all of it is on disk",
	.details = "A flight recorder writes a last snapshot.\n",
	.max_operands = 1,
	.run = run_stop,
};

const struct command command_reload = {
	.name = "reload",
	.usage = "",
	.summary = "Make rubatod's traces match its configuration files",
	.details = "Only traces that changed are touched, and none if a file is faulty.\n",
	.run = run_reload,
};
