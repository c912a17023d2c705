// SPDX-License-Identifier: MIT
#include "daemon/base/option.h"

#include <ctype.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/cpu_list.h"
#include "consumer/base/pool.h"
#include "consumer/base/text/value.h"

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

static int parse_threads(const struct option_spec *option, const char *text, void *field,
			 struct error *error)
{
	int ret = parse_number(option, text, field, error);

	if (!ret && *(u64 *)field > POOL_THREADS_MAX)
		return error_usage(error, "it takes at most %d threads", POOL_THREADS_MAX);
	return ret;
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

static bool format_flag(const struct option_spec *option, const void *field, size_t index,
			FILE *out)
{
	return !index && *(const bool *)field && fputs("yes", out) >= 0;
}

static bool format_string(const struct option_spec *option, const void *field, size_t index,
			  FILE *out)
{
	const char *const *string = field;

	return !index && *string && fputs(*string, out) >= 0;
}

/* In the largest unit that is exact. Each is `step` times the one before. */
static bool format_scaled(u64 value, unsigned int step, const char *const *units, FILE *out)
{
	if (!value)
		return false;
	for (; units[1] && value % step == 0; units++)
		value /= step;
	return fprintf(out, "%llu%s", (unsigned long long)value, *units) > 0;
}

static bool format_number(const struct option_spec *option, const void *field, size_t index,
			  FILE *out)
{
	return !index && format_scaled(*(const u64 *)field, 1, (const char *[]){ "", NULL }, out);
}

static bool format_size(const struct option_spec *option, const void *field, size_t index,
			FILE *out)
{
	static const char *const units[] = { "", "K", "M", "G", NULL };

	return !index && format_scaled(*(const u64 *)field, 1024, units, out);
}

static bool format_time(const struct option_spec *option, const void *field, size_t index,
			FILE *out)
{
	static const char *const units[] = { "ns", "us", "ms", "s", NULL };

	return !index && format_scaled(*(const u64 *)field, 1000, units, out);
}

static bool format_choice(const struct option_spec *option, const void *field, size_t index,
			  FILE *out)
{
	const int *choice = field;

	return !index && *choice && fputs(option->choices[*choice], out) >= 0;
}

static bool format_cpus(const struct option_spec *option, const void *field, size_t index,
			FILE *out)
{
	const char *separator = "";

	for (unsigned int cpu = 0; !index && cpu < CPU_LIST_MAX; cpu++) {
		unsigned int first = cpu;

		if (!cpu_list_has(field, cpu))
			continue;
		while (cpu_list_has(field, cpu + 1))
			cpu++;
		fprintf(out, cpu > first ? "%s%u-%u" : "%s%u", separator, first, cpu);
		separator = ",";
	}
	return *separator;
}

static bool format_list(const struct option_spec *option, const void *field, size_t index,
			FILE *out)
{
	const struct option_strings *list = field;

	return index < list->count && fputs(list->items[index], out) >= 0;
}

const struct option_type option_flag = { parse_flag, NULL, format_flag };
const struct option_type option_string = { parse_string, release_string, format_string };
const struct option_type option_number = { parse_number, NULL, format_number };
const struct option_type option_threads = { parse_threads, NULL, format_number };
const struct option_type option_size = { parse_size, NULL, format_size };
const struct option_type option_time = { parse_time, NULL, format_time };
const struct option_type option_choice = { parse_choice, NULL, format_choice };
const struct option_type option_cpus = { parse_cpus, NULL, format_cpus };
const struct option_type option_list = { parse_list, release_list, format_list };

bool option_root_always(const char *value)
{
	return true;
}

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

int option_pack(const struct option_spec *table, const void *settings, char **packed, size_t *size,
		struct error *error)
{
	CLEANUP(free) char *text = NULL;
	size_t length, end = 0;
	FILE *out = open_memstream(&text, &length);
	bool failed;

	if (!out)
		return error_no_memory(error);
	for (; table->name; table++) {
		for (size_t i = 0;; i++) {
			fseek(out, end, SEEK_SET);
			fprintf(out, "%s=", table->name);
			if (!table->type->format(table, (const char *)settings + table->offset, i,
						 out))
				break;
			fputc('\0', out);
			end = ftell(out);
		}
	}
	failed = ferror(out);
	if (fclose(out) || failed)
		return error_no_memory(error);
	*packed = TAKE(text);
	*size = end;
	return 0;
}

int option_unpack(const struct option_spec *table, void *settings, const char *packed, size_t size,
		  struct error *error)
{
	if (size && packed[size - 1])
		return error_usage(error, "the list of options is cut short");
	for (const char *item = packed; item < packed + size; item += strlen(item) + 1) {
		int length = strcspn(item, "=");
		const struct option_spec *option;
		char name[64];

		snprintf(name, sizeof(name), "%.*s", length, item);
		option = option_find(table, name);
		if (!option || !item[length])
			return error_usage(error, "unknown option --%s", name);
		if (option_set(option, settings, item + length + 1, error))
			return error_prefix(error, "--%s", name);
	}
	return 0;
}
