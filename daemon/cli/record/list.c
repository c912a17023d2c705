// SPDX-License-Identifier: MIT
/* Shows the schema that a trace of these events would have, so the two cannot disagree. */
#include "consumer/base/text/json_write.h"
#include "daemon/base/command.h"
#include "daemon/base/message.h"
#include "daemon/events/selection.h"
#include "daemon/trace/options.h"

struct settings {
	int json;
	int recorder;
};

struct entry {
	const struct schema_class *class;
	const char *kind;
};

static const char *const formats[] = { "text", "json", NULL };

static const struct option_spec options[] = { { "format", 0, "FORMAT", &option_choice,
						offsetof(struct settings, json), "text or json",
						formats },
					      RECORDER_OPTION(offsetof(struct settings, recorder)),
					      {} };

static int compare_entries(const void *left, const void *right)
{
	const struct schema_class *a = ((const struct entry *)left)->class;
	const struct schema_class *b = ((const struct entry *)right)->class;

	return strcmp(a->name, b->name) ?: (int)a->id - (int)b->id;
}

/* An event with several layouts is shown with its first. */
static size_t collect(const struct selection *selection, const struct schema *schema,
		      struct entry *entries)
{
	size_t total = schema_class_count(schema), count = 0;
	const char *previous = "";

	for (size_t i = 0; i < total; i++)
		entries[i].class = schema_class_at(schema, i);
	qsort(entries, total, sizeof(*entries), compare_entries);
	for (size_t i = 0; i < total; i++) {
		const struct schema_class *class = entries[i].class;
		const char *kind = strcmp(class->name, previous) ?
					   selection_kind(selection, class->name) :
					   NULL;

		previous = class->name;
		if (kind)
			entries[count++] = (struct entry){ class, kind };
	}
	return count;
}

/* Users see a value and not its storage: any text is a string, and a result may be a wide one. */
static void name_type(const struct schema_field *field, char type[SCHEMA_TYPE_NAME_SIZE])
{
	struct schema_field shown = *field;

	if (field->type == SCHEMA_COMM || field->type == SCHEMA_CHARS)
		shown.type = SCHEMA_STRING;
	if (field->display == SCHEMA_ERRNO && !strcmp(field->name, "ret"))
		shown.size = sizeof(s64);
	schema_field_type_name(&shown, type);
}

static void print_text(const struct entry *entries, size_t count)
{
	char type[SCHEMA_TYPE_NAME_SIZE];
	int width = 0;

	for (size_t i = 0; i < count; i++)
		if (strlen(entries[i].class->name) > width)
			width = strlen(entries[i].class->name);
	for (size_t i = 0; i < count; i++) {
		const struct schema_class *class = entries[i].class;

		printf("%-*s  %-*s", width, class->name, class->field_count ? 9 : 0,
		       entries[i].kind);
		for (u32 j = 0; j < class->field_count; j++) {
			name_type(&class->fields[j], type);
			printf(" %s:%s", class->fields[j].name, type);
		}
		putchar('\n');
	}
}

static void write_event(struct json *json, const struct entry *entry)
{
	const struct schema_class *class = entry->class;
	char type[SCHEMA_TYPE_NAME_SIZE];

	json_open(json, NULL, '{');
	json_string(json, "name", class->name);
	json_string(json, "kind", entry->kind);
	json_open(json, "fields", '[');
	for (u32 i = 0; i < class->field_count; i++) {
		name_type(&class->fields[i], type);
		json_open(json, NULL, '{');
		json_string(json, "name", class->fields[i].name);
		json_string(json, "type", type);
		json_close(json, '}');
	}
	json_close(json, ']');
	json_close(json, '}');
}

static int print_json(const struct entry *entries, size_t count)
{
	struct json *json = &JSON_IN_MEMORY;

	json_open(json, NULL, '{');
	json_open(json, "events", '[');
	for (size_t i = 0; i < count; i++)
		write_event(json, &entries[i]);
	json_close(json, ']');
	json_open(json, "sets", '[');
	for (const struct event_set *set = event_sets; set->name; set++) {
		json_open(json, NULL, '{');
		json_string(json, "name", set->name);
		json_string(json, "patterns", set->patterns);
		json_close(json, '}');
	}
	json_close(json, ']');
	json_close(json, '}');
	return json_print(json, stdout);
}

static int run(void *data, int argc, char **argv, struct error *error)
{
	static const char *const everything[] = { "*", SELECTION_SAMPLE, SELECTION_WAITER,
						  SELECTION_WAKER };
	const struct settings *settings = data;
	CLEANUP(recorder_free) struct recorder *recorder = NULL;
	/* Looking at a list is no reason to load the module. */
	const char *unasked = recorder_find(settings->recorder, &recorder) == -ENOENT ?
				      "is not loaded" :
				      "may not be opened by this user";
	CLEANUP(selection_free) struct selection *selection = NULL;
	CLEANUP(schema_free) struct schema *schema = schema_new();
	CLEANUP(free) struct entry *entries = NULL;
	struct error why;
	size_t count;
	int ret;

	if (!schema)
		return error_no_memory(error);
	ret = recorder_choose(settings->recorder, error);
	if (ret < 0)
		return ret;
	if (ret == RECORDER_FTRACE && !recorder && recorder_open(RECORDER_FTRACE, &recorder, error))
		return error_code(error);
	if (ret == RECORDER_AUTO && recorder && recorder->kind == RECORDER_FTRACE)
		message("the module is not loaded, so these are the events of the ftrace recorder");
	ret = selection_resolve(recorder_events(recorder),
				argc ? (const char *const *)argv : everything,
				argc ?: ARRAY_SIZE(everything), &selection, error);
	if (!ret)
		ret = selection_add_to_schema(selection, schema, error);
	if (ret)
		return ret;
	entries = calloc(schema_class_count(schema), sizeof(*entries));
	if (!entries)
		return error_no_memory(error);
	count = collect(selection, schema, entries);
	if (settings->json)
		ret = print_json(entries, count);
	else
		print_text(entries, count);
	if (ret)
		return ret;

	fflush(stdout);
	if (!recorder)
		message("the module %s, so this kernel may lack some of these events", unasked);
	if (selection_check_bridge(selection, &why))
		message("bridged events are not shown, as %s%s", why.cause,
			geteuid() ? ": try sudo" : "");
	if (selection_warning(selection))
		message("%s", selection_warning(selection));
	return 0;
}

const struct command command_list = {
	.name = "list",
	.usage = "[GLOB...] [OPTIONS]",
	.summary = "List the events that can be recorded, with their fields",
	.details =
		"GLOB is what -e takes: a name, a glob, a group, a dynamic probe, or one of the sets\n"
		"default, syscalls, io, net, memory and power. Fast events cost a fraction of bridged ones.\n\n"
		"Examples:\n"
		"  rubato list 'sys_enter_open*'\n"
		"  rubato list memory\n",
	.groups = { { NULL, options } },
	.settings_size = sizeof(struct settings),
	.max_operands = -1,
	.run = run,
};
