// SPDX-License-Identifier: MIT
#include "consumer/read/import/dat/types.h"

#include <sys/utsname.h>

#define TYPES (UINT16_MAX + 1)
/* In a dish, beside the id. */
#define WITHOUT_PRINT_FORMAT TYPES

/* Takes over the format. Of two with one id, the first stays. */
static int add_type(struct dat_types *types, const char *group, char *format)
{
	const char *line = strstr(format, "\nID: ");
	unsigned long id = line ? strtoul(line + strlen("\nID: "), NULL, 10) : TYPES;

	if (id >= TYPES || types->by_id[id]) {
		free(format);
		return 0;
	}
	types->by_id[id] = malloc(sizeof(struct dat_type));
	if (!types->by_id[id]) {
		free(format);
		return -ENOMEM;
	}
	*types->by_id[id] = (struct dat_type){ group, format };
	return 0;
}

static int add_group(struct dat_types *types, struct dat_cursor *cursor, const char *name)
{
	const char *group = import_keep(types->file->import, name, strlen(name));
	int ret = 0;

	for (u32 left = dat_take_number(cursor, sizeof(u32)); !ret && left; left--) {
		char *format = dat_take_sized(cursor, sizeof(u64));

		if (!format)
			break;
		ret = add_type(types, group, format);
	}
	return ret;
}

/* What is missing here is told if a record needs it. */
static int read_formats(struct dat_types *types)
{
	CLEANUP(dat_cursor) struct dat_cursor own = dat_file_part(types->file, DAT_FTRACE_FORMATS);
	CLEANUP(dat_cursor) struct dat_cursor cursor = dat_file_part(types->file, DAT_FORMATS);
	int ret = add_group(types, &own, "ftrace");
	char group[DAT_NAME_SIZE];

	for (u32 left = dat_take_number(&cursor, sizeof(u32)); !ret && left && !cursor.failed;
	     left--) {
		dat_take_name(&cursor, group);
		ret = add_group(types, &cursor, group);
	}
	return ret;
}

static int compare_addresses(const void *left, const void *right)
{
	const struct schema_symbol *a = left, *b = right;

	return (a->value > b->value) - (a->value < b->value);
}

/* The file has no enums. */
static const struct schema_symbol *find_constant(void *context, const char *word, int length)
{
	return NULL;
}

static const struct schema_symbol *find_strings(void *context, u32 *count)
{
	const struct dat_types *types = context;

	*count = types->string_count;
	return types->strings;
}

static int parse(struct dat_types *types, u32 dish, struct bridge_layout **layout)
{
	const struct kernel_words words = { find_constant, find_strings, types };
	const char *format = types->by_id[dish % TYPES]->format;
	const char *end = strstr(format, FORMAT_PRINT_START);
	CLEANUP(free) char *bare = NULL;

	if (!(dish & WITHOUT_PRINT_FORMAT))
		return bridge_layout_new(format, types->file->word, &words, layout);
	if (!end)
		return -EBADMSG;
	if (asprintf(&bare, "%.*s" FORMAT_PRINT_START "\"\"\n", (int)(end - format), format) < 0) {
		bare = NULL;
		return -ENOMEM;
	}
	return bridge_layout_new(bare, types->file->word, &words, layout);
}

/* The library does not give up on a print format cleanly either. */
static bool taste(void *types, u32 dish)
{
	CLEANUP(bridge_layout_free) struct bridge_layout *layout = NULL;

	return !parse(types, dish, &layout) && !(layout->event->flags & TEP_EVENT_FL_FAILED);
}

int dat_types_read(struct dat_types *types, const struct dat_file *file)
{
	const char *machine = file->import->description.machine;
	struct utsname own;

	*types = (struct dat_types){ file, .kallsyms.file = file, .taster = { taste, types } };
	types->by_id = calloc(TYPES, sizeof(struct dat_type *));
	if (!types->by_id)
		return -ENOMEM;
	types->is_native = machine && !uname(&own) && !strcmp(machine, own.machine);
	types->printk_formats = dat_file_text(file, DAT_PRINTK_FORMATS);
	types->string_count = format_list_strings(types->printk_formats, &types->strings);
	if (types->string_count)
		qsort(types->strings, types->string_count, sizeof(*types->strings),
		      compare_addresses);
	return read_formats(types);
}

void dat_types_release(struct dat_types *types)
{
	taster_dismiss(&types->taster);
	for (u32 id = 0; types->by_id && id < TYPES; id++) {
		if (!types->by_id[id])
			continue;
		free(types->by_id[id]->format);
		free(types->by_id[id]->fields);
		free(types->by_id[id]);
	}
	free(types->by_id);
	free(types->strings);
	free(types->printk_formats);
	kallsyms_release(&types->kallsyms);
	recipe_book_release(&types->book);
}

/* The fields alone will do, and then their values have no names. */
static int parse_safely(struct dat_types *types, u32 id, struct bridge_layout **layout)
{
	if (taster_approves(&types->taster, id))
		return parse(types, id, layout);
	if (taster_approves(&types->taster, id | WITHOUT_PRINT_FORMAT))
		return parse(types, id | WITHOUT_PRINT_FORMAT, layout);
	return -EBADMSG;
}

int dat_types_learn(struct dat_types *types, u16 id)
{
	CLEANUP(bridge_layout_free) struct bridge_layout *layout = NULL;
	struct dat_type *type = types->by_id[id];
	const struct recipe *recipe = NULL;
	int ret = parse_safely(types, id, &layout);

	type->is_tried = true;
	if (!ret)
		ret = dat_type_prepare(types, type, layout, &recipe);
	if (!ret)
		return recipe_book_bind(&types->book, id, recipe);
	if (ret == -ENOMEM)
		return ret;
	*type = (struct dat_type){ type->group, type->format, true, .fields = type->fields };
	import_damage(types->file->import, "%s: the format of the event with the id %u is %s",
		      types->file->import->path, id, ret == -E2BIG ? "too large" : "damaged");
	return 0;
}
