// SPDX-License-Identifier: MIT
/* Version 6 has its parts one after another, and then each instance's table of CPUs. */
#include "consumer/read/import/dat/file.h"

#define FLYRECORD "flyrecord"

static void skip_sized(struct dat_cursor *cursor, size_t width)
{
	dat_skip(cursor, dat_take_number(cursor, width));
}

static void skip_formats(struct dat_cursor *cursor)
{
	for (u32 left = dat_take_number(cursor, sizeof(u32)); left && !cursor->failed; left--)
		skip_sized(cursor, sizeof(u64));
}

static void skip_part(struct dat_cursor *cursor, enum dat_part part)
{
	char group[DAT_NAME_SIZE];

	switch (part) {
	case DAT_PAGE_HEADER:
		for (int header = 0; header < 2; header++) {
			dat_take_name(cursor, group);
			skip_sized(cursor, sizeof(u64));
		}
		break;
	case DAT_FTRACE_FORMATS:
		skip_formats(cursor);
		break;
	case DAT_FORMATS:
		for (u32 left = dat_take_number(cursor, sizeof(u32)); left && !cursor->failed;
		     left--) {
			dat_take_name(cursor, group);
			skip_formats(cursor);
		}
		break;
	default:
		skip_sized(cursor, part == DAT_COMMS ? sizeof(u64) : sizeof(u32));
	}
}

static int take_table(struct dat_file *file, struct dat_cursor *cursor, const char *instance)
{
	struct dat_piece piece = { instance, .page_size = file->page_size };
	int ret = 0;

	for (; !ret && piece.cpu < file->cpu_count; piece.cpu++) {
		piece.offset = dat_take_number(cursor, sizeof(u64));
		piece.size = dat_take_number(cursor, sizeof(u64));
		if (cursor->failed)
			return -EBADMSG;
		ret = dat_add_piece(file, &piece);
	}
	return ret;
}

static int take_instance(struct dat_file *file, struct dat_cursor *option)
{
	struct dat_cursor table = dat_file_at(file, dat_take_number(option, sizeof(u64)));
	char name[DAT_NAME_SIZE];
	int ret;

	dat_take_name(option, name);
	dat_expect(&table, FLYRECORD);
	ret = take_table(file, &table, import_keep(file->import, name, strlen(name)));
	if (ret != -EBADMSG)
		return ret;
	import_damage(file->import, "%s is damaged or cut short: the instance '%s' is missing",
		      file->import->path, name);
	import_doubt(file->import, &(struct rubato_stretch){ 0, UINT64_MAX, RUBATO_ANY_CPU,
							     .cause = RUBATO_CAUSE_DAMAGE });
	return 0;
}

static int take_options(struct dat_file *file, struct dat_cursor *cursor)
{
	int ret = 0;

	for (u16 id; !ret && (id = dat_take_number(cursor, sizeof(u16)));) {
		u32 size = dat_take_number(cursor, sizeof(u32));
		struct dat_cursor data = *cursor;

		dat_skip(cursor, size);
		if (cursor->failed)
			break;
		data.end = cursor->at;
		ret = id == DAT_OPTION_BUFFER ? take_instance(file, &data) :
						dat_take_option(file, id, &data);
	}
	return ret;
}

static int take_rest(struct dat_file *file, struct dat_cursor *cursor)
{
	CLEANUP(free) char *clocks = NULL;
	char kind[DAT_NAME_SIZE];
	int ret = 0;

	file->cpu_count = dat_take_number(cursor, sizeof(u32));
	dat_take_name(cursor, kind);
	if (!strcmp(kind, "options  ")) {
		ret = take_options(file, cursor);
		dat_take_name(cursor, kind);
	}
	file->has_text = !strcmp(kind, "latency  ");
	if (ret || file->has_text)
		return ret;
	if (strcmp(kind, FLYRECORD) != 0)
		return -EBADMSG;
	ret = take_table(file, cursor, import_keep(file->import, "", 0));
	clocks = file->names_clock ? dat_take_sized(cursor, sizeof(u64)) : NULL;
	if (clocks)
		dat_take_clock(file, clocks);
	return ret;
}

int dat_open_version6(struct dat_file *file, struct dat_cursor *cursor, struct error *error)
{
	static const char *const names[DAT_PARTS + 1] = {
		"description of pages",
		"formats of events",
		"formats of events",
		"symbols",
		"strings",
		"names of tasks",
		"table of CPUs",
	};
	int part, ret;

	for (part = 0; part < DAT_PARTS; part++) {
		file->parts[part] = cursor->at;
		skip_part(cursor, part);
		if (cursor->failed)
			break;
	}
	ret = cursor->failed ? -EBADMSG : take_rest(file, cursor);
	if (ret == -ENOMEM)
		return error_no_memory(error);
	if (!ret)
		return 0;
	return error_set(
		error, -EBADMSG,
		"%s is a trace-cmd file that is damaged or cut short in its %s, before any "
		"event",
		file->import->path, names[part]);
}
