// SPDX-License-Identifier: MIT
#include "daemon/option.h"

#include <ctype.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/cpu_list.h"
#include "consumer/base/value.h"

static int parse_flag(const struct option_spec *option, const char *text, void *field,
		      struct error *error)
{
	return value_parse_bool(text, field, error);
}

static int parse_string(const struct option_spec *option, const char *text, void *field,
			struct error *error)
{
	char **string = field, *copy;

	if (!*text)
		return error_usage(error, "the value is empty");
	copy = strdup(text);
	if (!copy)
		return error_no_memory(error);
	free(*string);
	*string = copy;
	return 0;
}

static void release_string(void *field)
{
	free(TAKE(*(char **)field));
}

static int parse_number(const struct option_spec *option, const char *text, void *field,
			struct error *error)
{
	return value_parse_number(text, field, error);
}

/* Zero in the settings means that the option was not given. */
static int store_positive(u64 value, const char *text, u64 *field, struct error *error)
{
	if (!value)
		return error_usage(error, "'%s' must be more than zero", text);
	*field = value;
	return 0;
}

static int parse_size(const struct option_spec *option, const char *text, void *field,
		      struct error *error)
{
	u64 bytes;

	return value_parse_size(text, &bytes, error) ?: store_positive(bytes, text, field, error);
}

static int parse_time(const struct option_spec *option, const char *text, void *field,
		      struct error *error)
{
	u64 ns;

	return value_parse_time(text, &ns, error) ?: store_positive(ns, text, field, error);
}

static int parse_choice(const struct option_spec *option, const char *text, void *field,
			struct error *error)
{
	return value_parse_choice(text, option->choices, field, error);
}

static int parse_cpus(const struct option_spec *option, const char *text, void *field,
		      struct error *error)
{
	return cpu_list_parse(text, field, error);
}

static int parse_list(const struct option_spec *option, const char *text, void *field,
		      struct error *error)
{
	struct option_strings *list = field;
	char **items = reallocarray(list->items, list->count + 1, sizeof(*items));
	int ret;

	if (!items)
		return error_no_memory(error);
	list->items = items;
	items[list->count] = NULL;
	ret = parse_string(option, text, &items[list->count], error);
	if (!ret)
		list->count++;
	return ret;
}

static void release_list(void *field)
{
	struct option_strings *list = field;

	while (list->count)
		free(list->items[--list->count]);
	free(TAKE(list->items));
}

const struct option_type option_flag = { parse_flag };
const struct option_type option_string = { parse_string, release_string };
const struct option_type option_number = { parse_number };
const struct option_type option_size = { parse_size };
const struct option_type option_time = { parse_time };
const struct option_type option_choice = { parse_choice };
const struct option_type option_cpus = { parse_cpus };
const struct option_type option_list = { parse_list, release_list };

static bool is_spelling_of(const char *typed, const char *name)
{
	for (; *typed; typed++, name++)
		if ((*typed == '_' ? '-' : tolower((unsigned char)*typed)) != *name)
			return false;
	return !*name;
}

const struct option_spec *option_find(const struct option_spec *table, const char *name)
{
	for (; table->name; table++)
		if (is_spelling_of(name, table->name))
			return table;
	return NULL;
}

int option_set(const struct option_spec *option, void *settings, const char *text,
	       struct error *error)
{
	return option->type->parse(option, text, (char *)settings + option->offset, error);
}

void option_release(const struct option_spec *table, void *settings)
{
	for (; table->name; table++)
		if (table->type->release)
			table->type->release((char *)settings + table->offset);
}
