// SPDX-License-Identifier: MIT
#include "daemon/rubatod/config.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "daemon/control/spec.h"
#include "daemon/events/selection.h"
#include "daemon/rubatod/ini_file.h"
#include "daemon/rubatod/log.h"

/* One file, being read. */
struct reading {
	struct ini_file file;
	const char *path;
	int module;
	json_object *places; /* "FILE:LINE" by name, across all files */
	json_object *traces;
	char name[RUBATO_NAME_SIZE]; /* of the open section, or empty */
	int first_line;
	struct trace_options options;
};

static void forget_section(struct reading *reading)
{
	cleanup_trace_options(&reading->options);
	reading->options = (struct trace_options){ 0 };
	*reading->name = '\0';
}

/* What only the options together show is laid at the section's first line. */
static int close_section(struct reading *reading, struct error *error)
{
	json_object *spec;

	if (!*reading->name)
		return 0;
	if (trace_options_check(&reading->options, error)) {
		reading->file.line = reading->first_line;
		return error_prefix(error, "[%s]", reading->name);
	}
	spec = spec_from_options(&reading->options);
	if (!spec)
		return error_no_memory(error);
	varlink_put(reading->traces, reading->name, spec);
	forget_section(reading);
	return 0;
}

static int open_section(struct ini_file *file, const char *name, struct error *error)
{
	struct reading *reading = (struct reading *)file;
	int ret = close_section(reading, error) ?: spec_check_name(name, error);
	char place[PATH_MAX + 16];

	if (ret)
		return ret;
	for (size_t i = 0; i <= strlen(name); i++)
		reading->name[i] = tolower((unsigned char)name[i]);
	if (varlink_string(reading->places, reading->name)) {
		error_usage(error, "[%s] is already defined at %s", reading->name,
			    varlink_string(reading->places, reading->name));
		return error_remedy(error, "rename or remove one of them");
	}
	reading->first_line = file->line;
	snprintf(place, sizeof(place), "%s:%d", reading->path, file->line);
	varlink_put_string(reading->places, reading->name, place);
	return 0;
}

static int check_value(struct reading *reading, const struct option_spec *option, const char *value,
		       struct error *error)
{
	CLEANUP(selection_free) struct selection *selection = NULL;

	switch (option->offset) {
	case offsetof(struct trace_options, events):
		return selection_resolve(reading->module, &value, 1, &selection, error);
	case offsetof(struct trace_options, output):
		return spec_check_output(value, error);
	case offsetof(struct trace_options, hook):
		return trace_options_check(&(struct trace_options){ .hook = (char *)value }, error);
	default:
		return 0;
	}
}

static int take_key(struct ini_file *file, const char *key, const char *value, struct error *error)
{
	struct reading *reading = (struct reading *)file;
	const struct option_spec *option = option_find(trace_option_table, key + strspn(key, "-"));

	if (!*reading->name) {
		error_usage(error, "'%.80s' belongs to no trace", key);
		return error_remedy(error, "put a line such as [flight] above it");
	}
	if (!option)
		return spec_refuse_option(key, error);
	if (option_set(option, &reading->options, value, error))
		return error_prefix(error, "%s", option->name);
	return check_value(reading, option, value, error);
}

static void add_fault(struct config *config, const char *path, int line, struct error *error)
{
	if (line)
		error_describe_place(error, "%s:%d", path, line);
	else
		error_describe_place(error, "%s", path);
	error->usage = false;
	log_error(NULL, error);
	if (!config->faults++)
		config->first_fault = *error;
}

static void load_file(const char *path, int module, json_object *places, struct config *config)
{
	CLEANUP(json_object_put) json_object *traces = json_object_new_object();
	struct reading reading = { { open_section, take_key }, path, module, places, traces };
	struct json_object_iter trace;
	struct error error;
	int ret = traces && places && config->traces ? 0 : error_no_memory(&error);

	ret = ret ?: ini_file_read(path, &reading.file, &error) ?: close_section(&reading, &error);
	forget_section(&reading);
	if (ret) {
		add_fault(config, path, reading.file.line, &error);
		return;
	}
	json_object_object_foreachC(traces, trace)
		varlink_put(config->traces, trace.key, json_object_get(trace.val));
}

/* Not what editors and package managers leave beside them. */
static int is_config_file(const struct dirent *entry)
{
	return !fnmatch("*.conf", entry->d_name, FNM_PERIOD | FNM_CASEFOLD) ||
	       !fnmatch("*.ini", entry->d_name, FNM_PERIOD | FNM_CASEFOLD);
}

void config_load(const char *path, int module, struct config *config)
{
	CLEANUP(json_object_put) json_object *places = json_object_new_object();
	CLEANUP(free) struct dirent **entries = NULL;
	struct error error;
	int count;

	*config = (struct config){ json_object_new_object() };
	count = scandir(path, &entries, is_config_file, alphasort);
	if (count < 0 && errno == ENOTDIR) {
		load_file(path, module, places, config);
	} else if (count < 0 && errno != ENOENT) {
		error_errno(&error, -errno, "cannot read it");
		add_fault(config, path, 0, &error);
	}
	for (int i = 0; i < count; i++) {
		char file[PATH_MAX];

		snprintf(file, sizeof(file), "%s/%s", path, entries[i]->d_name);
		load_file(file, module, places, config);
		free(entries[i]);
	}
}
