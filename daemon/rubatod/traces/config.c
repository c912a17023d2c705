// SPDX-License-Identifier: MIT
#include "daemon/rubatod/traces/config.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "consumer/base/text/nearest.h"
#include "daemon/control/spec.h"
#include "daemon/events/selection.h"
#include "daemon/rubatod/process/log.h"
#include "daemon/rubatod/traces/ini_file.h"

/* One file, being read. */
struct reading {
	struct ini_file file;
	const char *path;
	struct recorder *recorder;
	json_object *places; /* "FILE:LINE" by name, across all files */
	json_object *traces;
	char name[RUBATO_NAME_SIZE]; /* of the open section, or empty */
	int first_line;
	json_object *keys; /* the line of each that it has */
	struct trace_options options;
};

static void forget_section(struct reading *reading)
{
	cleanup_trace_options(&reading->options);
	reading->options = (struct trace_options){ 0 };
	json_object_put(TAKE(reading->keys));
	*reading->name = '\0';
}

static int resolve(const struct reading *reading, const struct rules *rules,
		   struct selection **selection, struct error *error)
{
	const struct option_strings *events = rules_events(rules);

	return selection_resolve(recorder_events(reading->recorder),
				 (const char *const *)events->items, events->count, selection,
				 error);
}

/* Or a reload would stop a trace, and only then find that its successor cannot start. */
static int check_fields(const struct reading *reading, struct error *error)
{
	const struct rule_options *wanted = &reading->options.rules;
	CLEANUP(selection_free) struct selection *selection = NULL;
	CLEANUP(schema_free) struct schema *schema = NULL;
	CLEANUP(rules_free) struct rules *rules = NULL;
	int ret;

	/* Only a recorder and tracefs know every field. */
	if (!reading->recorder ||
	    (!wanted->where && !wanted->triggers.count && !wanted->stacks.count))
		return 0;
	schema = schema_new();
	if (!schema)
		return error_no_memory(error);
	ret = rules_parse(wanted, &reading->options.events, &rules, error);
	if (!ret)
		ret = resolve(reading, rules, &selection, error);
	if (ret || selection_awaits_module(selection))
		return ret;
	ret = selection_configure(selection, (u8[RUBATO_UUID_SIZE]){ 0 },
				  reading->options.profile_hz, error);
	if (ret)
		return ret;
	ret = selection_add_to_schema(selection, schema, error);
	if (ret)
		return ret;
	return rules_check(rules, schema, error);
}

/* What only the options together show is laid at the section's first line. */
static int close_section(struct reading *reading, struct error *error)
{
	json_object *spec;

	if (!*reading->name)
		return 0;
	if (trace_options_check(&reading->options, error) || check_fields(reading, error)) {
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
	int ret = close_section(reading, error);
	char place[PATH_MAX + 16];

	if (ret)
		return ret;
	ret = spec_check_name(name, error);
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

/* Such a name is valid, but would silently select nothing. */
static int check_task_name(const char *key, const char *name, struct error *error)
{
	if (strpbrk(name, ",\"")) {
		error_usage(error, "%s: '%.80s' would be taken for one name", key, name);
		return error_remedy(error,
				    "repeat the key for each, and write ? for a comma in one");
	}
	if (*name == '/' && !strcmp(key, "comm")) {
		error_usage(error, "comm: '%.80s' is a path", name);
		return error_remedy(error, "give the program's name alone, as ps shows it");
	}
	return 0;
}

/* On its own, so that the fault is laid at this line. */
static int check_value(struct reading *reading, const struct option_spec *option, const char *value,
		       struct error *error)
{
	CLEANUP(trace_options) struct trace_options alone = { 0 };
	CLEANUP(selection_free) struct selection *selection = NULL;
	CLEANUP(rules_free) struct rules *rules = NULL;

	if (option_set(option, &alone, value, error))
		return error_prefix(error, "%s", option->name);
	if (alone.rules.only_command) {
		error_usage(error, "only-command: a configured trace has no command");
		return error_remedy(error, "select its tasks with comm or cgroup");
	}
	if (alone.rules.comms.count || alone.rules.cgroups.count)
		return check_task_name(option->name, value, error);
	if (alone.output)
		return spec_check_output(value, error);
	if (alone.hook)
		return trace_options_check(&alone, error);
	if (rules_parse(&alone.rules, &alone.events, &rules, error))
		return error_code(error);
	if (!alone.events.count && !alone.rules.triggers.count)
		return 0;
	return resolve(reading, rules, &selection, error);
}

static int refuse_key(const char *key, struct error *error)
{
	struct nearest nearest = { .typed = key };

	for (const struct option_spec *option = trace_option_table; option->name; option++)
		nearest_offer(&nearest, option->name);
	error_usage(error, "unknown key '%.80s'", key);
	return nearest_remedy(&nearest, "the keys are the long options of 'rubato start --help'",
			      error);
}

/* A second value would silently replace the first, unless the option collects them. */
static int note_key(struct reading *reading, const struct option_spec *option, struct error *error)
{
	u64 line = varlink_number(reading->keys, option->name);

	if (line && option->type != &option_list && option->type != &option_cpus) {
		error_usage(error, "%s is already set on line %llu", option->name, line);
		return error_remedy(error, "remove one of the two");
	}
	reading->keys = varlink_put_number(reading->keys, option->name, reading->file.line);
	return 0;
}

static int take_key(struct ini_file *file, const char *key, const char *value, struct error *error)
{
	struct reading *reading = (struct reading *)file;
	const struct option_spec *option = option_find(trace_option_table, key + strspn(key, "-"));
	int ret;

	if (!*reading->name) {
		error_usage(error, "'%.80s' belongs to no trace", key);
		return error_remedy(error, "put a line such as [flight] above it");
	}
	if (!option)
		return refuse_key(key, error);
	ret = note_key(reading, option, error);
	if (ret)
		return ret;
	ret = check_value(reading, option, value, error);
	if (ret)
		return ret;
	return option_set(option, &reading->options, value, error);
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

static void load_file(const char *path, struct recorder *recorder, json_object *places,
		      struct config *config)
{
	CLEANUP(json_object_put) json_object *traces = json_object_new_object();
	struct reading reading = { { open_section, take_key }, path, recorder, places, traces };
	struct json_object_iter trace;
	struct error error;
	int ret = traces && places && config->traces ? 0 : error_no_memory(&error);

	if (!ret)
		ret = ini_file_read(path, &reading.file, &error);
	if (!ret)
		ret = close_section(&reading, &error);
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
	/* Notepad adds it unasked, and Windows hides it. */
	if (!fnmatch("*.conf.txt", entry->d_name, FNM_PERIOD | FNM_CASEFOLD))
		log_line(LOG_WARNING, "%s is ignored: its name must end in .conf", entry->d_name);
	return !fnmatch("*.conf", entry->d_name, FNM_PERIOD | FNM_CASEFOLD) ||
	       !fnmatch("*.ini", entry->d_name, FNM_PERIOD | FNM_CASEFOLD);
}

void config_load(const char *path, struct recorder *recorder, struct config *config)
{
	CLEANUP(json_object_put) json_object *places = json_object_new_object();
	CLEANUP(free) struct dirent **entries = NULL;
	struct error error;
	int count;

	*config = (struct config){ json_object_new_object() };
	count = scandir(path, &entries, is_config_file, alphasort);
	if (count < 0 && errno == ENOTDIR) {
		load_file(path, recorder, places, config);
	} else if (count < 0 && errno != ENOENT) {
		error_errno(&error, -errno, "cannot read it");
		add_fault(config, path, 0, &error);
	}
	for (int i = 0; i < count; i++) {
		char file[PATH_MAX];

		snprintf(file, sizeof(file), "%s/%s", path, entries[i]->d_name);
		load_file(file, recorder, places, config);
		free(entries[i]);
	}
}
