// SPDX-License-Identifier: MIT
#include "daemon/control/spec.h"

#include "consumer/store/sink/output.h"

#include <string.h>

#define NAME_FIRST "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

int spec_check_name(const char *name, struct error *error)
{
	size_t length = strlen(name);

	if (strspn(name, NAME_FIRST) && strspn(name, NAME_FIRST ".-") == length &&
	    length < RUBATO_NAME_SIZE)
		return 0;
	error_usage(error, "'%.80s' cannot be a trace's name", name);
	return error_remedy(
		error,
		"use up to %d ASCII letters, digits, '_', '-' and '.', and start with a "
		"letter or digit",
		RUBATO_NAME_SIZE - 1);
}

json_object *spec_from_options(const struct trace_options *options)
{
	CLEANUP(json_object_put) json_object *spec = json_object_new_object();
	CLEANUP(free) char *packed = NULL;
	size_t size;

	if (!spec || option_pack(trace_option_table, options, &packed, &size, NULL))
		return NULL;
	for (char *value = packed; value < packed + size; value += strlen(value) + 1) {
		const char *name = strsep(&value, "=");
		json_object *values;

		if (!json_object_object_get(spec, name))
			varlink_put(spec, name, json_object_new_array());
		values = json_object_object_get(spec, name);
		if (!values || json_object_array_add(values, json_object_new_string(value)))
			return NULL;
	}
	return TAKE(spec);
}

/* The command line has the same table, so a caller who gets this is of another version. */
static int refuse_option(const char *name, struct error *error)
{
	error_usage(error, "rubatod " RUBATO_VERSION " has no option --%.80s", name);
	return error_remedy(error, CONTROL_RESTART);
}

static int take_value(const struct option_spec *option, json_object *value, bool root,
		      struct trace_options *options, struct error *error)
{
	const char *text = json_object_get_string(value);

	if (!json_object_is_type(value, json_type_string) ||
	    strlen(text) != json_object_get_string_len(value))
		return error_usage(error, "a value of --%s is no string", option->name);
	if (!root && option->needs_root && option->needs_root(text)) {
		error_set(error, -EPERM, "only root may ask the daemon for --%s %.200s",
			  option->name, text);
		return error_remedy(error, "leave it out, or use sudo");
	}
	if (option_set(option, options, text, error))
		return error_prefix(error, "--%s", option->name);
	return 0;
}

int spec_to_options(json_object *spec, bool root, struct trace_options *options,
		    struct error *error)
{
	struct json_object_iter member;

	if (!spec)
		return 0;
	json_object_object_foreachC(spec, member) {
		const struct option_spec *option = option_find(trace_option_table, member.key);

		if (!option)
			return refuse_option(member.key, error);
		if (!json_object_is_type(member.val, json_type_array))
			return error_usage(error, "the values of --%s are no list", option->name);
		for (size_t i = 0; i < json_object_array_length(member.val); i++) {
			int ret = take_value(option, json_object_array_get_idx(member.val, i), root,
					     options, error);

			if (ret)
				return ret;
		}
	}
	return 0;
}

bool spec_is_relative(const char *output)
{
	return output && *output != '/' && !output_is_stream(output);
}

int spec_check_output(const char *output, struct error *error)
{
	if (spec_is_relative(output)) {
		error_usage(error, "the output '%s' is a relative path", output);
		return error_remedy(error, "give the whole path, from '/'");
	}
	if (output && !strcmp(output, "-")) {
		error_usage(error, "the daemon cannot write to your standard output");
		return error_remedy(error, "use 'rubato record -o -'");
	}
	return 0;
}
