// SPDX-License-Identifier: MIT
#include "daemon/cli/read/running.h"

#include "consumer/store/sink/output.h"
#include "daemon/base/message.h"
#include "daemon/control/client.h"
#include "daemon/control/shelve.h"
#include "daemon/control/spec.h"

static int call(const char *method, const char *name, struct client_reply *reply,
		struct error *error)
{
	return client_call(method, varlink_put_string(NULL, "name", name), reply, error);
}

/* The trace's status, which is part of `reply`; or NULL. */
static json_object *find_trace(const char *operand, struct client_reply *reply, struct error *error)
{
	json_object *traces;

	if (spec_check_name(operand, NULL) || !access(operand, F_OK))
		return NULL;
	if (call("Status", operand, reply, error))
		return NULL;
	traces = varlink_get(reply->parameters, "traces", json_type_array);
	return traces ? json_object_array_get_idx(traces, 0) : NULL;
}

bool running_is_named(const char *operand)
{
	CLIENT_REPLY(reply);

	return find_trace(operand, &reply, &(struct error){ 0 });
}

/* A flight recorder's window is read in memory, so that reading leaves no snapshot behind. */
static int add_window(const char *name, struct parts *parts, struct error *error)
{
	struct shelves *shelves;
	CLIENT_REPLY(reply);
	int ret = call("Fetch", name, &reply, error);

	if (ret)
		return ret;
	shelves = parts_add_shelves(parts, name);
	if (!shelves)
		return error_no_memory(error);
	return shelve_snapshot(varlink_get(reply.parameters, "files", json_type_object),
			       reply.descriptor, shelves, error);
}

/* What is stored is worth reading even if the rest cannot be had. */
static int add_chunks(const char *name, const char *output, struct parts *parts,
		      struct error *error)
{
	struct error failure = { 0 };
	CLIENT_REPLY(reply);
	int ret;

	if (output_is_stream(output)) {
		error_set(error, -ENOTSUP, "'%s' is not stored here, but sent to %s", name, output);
		return error_remedy(error, "read it where it arrives, or use 'print --follow'");
	}
	if (call("Flush", name, &reply, &failure))
		message("the newest events of '%s' are not stored yet: %s", name, failure.cause);
	ret = parts_add(parts, output, error);
	if (!ret && !failure.code)
		parts_expect_growth(parts, varlink_string(reply.parameters, "path") ?: "");
	return ret;
}

static int add_operand(const char *operand, struct parts *parts, struct error *error)
{
	struct error failure = { 0 };
	CLIENT_REPLY(reply);
	json_object *trace = find_trace(operand, &reply, &failure);
	const char *output = varlink_string(trace, "output");

	if (failure.code == -EACCES) {
		*error = failure;
		return error_prefix(error, "no file is called '%s', and as for a running trace",
				    operand);
	}
	if (!trace)
		return parts_add(parts, operand, error);
	if (!output) {
		error_set(error, -EBUSY, "'%s' is not recording", operand);
		return error_remedy(error, "'rubato status %s' says why", operand);
	}
	if (!strcmp(varlink_string(trace, "mode") ?: "", "overwrite"))
		return add_window(operand, parts, error);
	return add_chunks(operand, output, parts, error);
}

int running_list_parts(char *const *operands, size_t count, struct parts *parts,
		       struct error *error)
{
	int ret = count ? 0 : parts_list(NULL, 0, parts, error);

	for (size_t i = 0; !ret && i < count; i++)
		ret = add_operand(operands[i], parts, error);
	return ret;
}
