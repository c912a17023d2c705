// SPDX-License-Identifier: MIT
/*
 * Version 7 is made of sections, and a chain of options says where they are. Each instance's table
 * of CPUs comes after its pages, so a file that is cut short has lost it.
 */
#include <sys/param.h>

#include "consumer/read/import/dat/file.h"

#define SECTION_OPTIONS 0
#define SECTION_PAGES DAT_OPTION_BUFFER
#define SECTION_TEXT 22
#define SECTION_COMPRESSED 1
#define SECTION_HEADER_SIZE 16
#define OPTION_DONE 0

struct section {
	u16 id;
	bool is_compressed;
	u64 size;
};

/* The cursor fails only if the header is not whole. */
static struct section take_section_header(struct dat_cursor *cursor)
{
	struct section section = { dat_take_number(cursor, sizeof(u16)) };

	section.is_compressed = dat_take_number(cursor, sizeof(u16)) & SECTION_COMPRESSED;
	dat_skip(cursor, sizeof(u32));
	section.size = dat_take_number(cursor, sizeof(u64));
	return section;
}

struct dat_cursor dat_section(const struct dat_file *file, u64 offset, u16 id)
{
	struct dat_cursor cursor = dat_file_at(file, offset);
	struct section section = take_section_header(&cursor);
	u32 size = 0;
	u8 *whole;

	cursor.failed |= section.id != id;
	if (cursor.failed || !section.is_compressed)
		return cursor;
	whole = dat_file_expand(file, &cursor, &size);
	return (struct dat_cursor){ -1, file->big_endian, !whole, 0, size, whole, whole };
}

static int take_instance(struct dat_file *file, struct dat_cursor *option)
{
	struct dat_cursor pages = dat_file_at(file, dat_take_number(option, sizeof(u64)));
	struct dat_piece piece = { .is_compressed = take_section_header(&pages).is_compressed };
	char name[DAT_NAME_SIZE], clock[DAT_NAME_SIZE];
	int ret = 0;

	dat_take_name(option, name);
	dat_take_name(option, clock);
	piece.instance = import_keep(file->import, name, strlen(name));
	piece.page_size = dat_take_number(option, sizeof(u32));
	if (!dat_is_page_size(piece.page_size))
		return -EBADMSG;
	for (u32 left = dat_take_number(option, sizeof(u32)); !ret && left; left--) {
		piece.cpu = dat_take_number(option, sizeof(u32));
		piece.offset = dat_take_number(option, sizeof(u64));
		piece.size = dat_take_number(option, sizeof(u64));
		ret = option->failed ? -EBADMSG : dat_add_piece(file, &piece);
		if (!*name || !file->clock)
			dat_take_clock(file, clock);
	}
	return ret;
}

static int take_option(struct dat_file *file, u16 id, struct dat_cursor *data)
{
	if (id == DAT_OPTION_BUFFER)
		return take_instance(file, data);
	file->has_text |= id == SECTION_TEXT;
	if (id < DAT_FIRST_PART_ID || id >= DAT_FIRST_PART_ID + DAT_PARTS)
		return dat_take_option(file, id, data);
	file->parts[id - DAT_FIRST_PART_ID] = dat_take_number(data, sizeof(u64));
	return 0;
}

/* Moves the offset on to the next such section, or to 0. */
static int take_options(struct dat_file *file, u64 *offset)
{
	CLEANUP(dat_cursor) struct dat_cursor cursor = dat_section(file, *offset, SECTION_OPTIONS);
	int ret = 0;

	while (!ret) {
		u16 id = dat_take_number(&cursor, sizeof(u16));
		u32 size = dat_take_number(&cursor, sizeof(u32));
		struct dat_cursor data = cursor;

		dat_skip(&cursor, size);
		if (cursor.failed)
			return -EBADMSG;
		data.end = cursor.at;
		if (id == OPTION_DONE) {
			*offset = dat_take_number(&data, sizeof(u64));
			return data.failed ? -EBADMSG : 0;
		}
		ret = take_option(file, id, &data);
	}
	return ret;
}

static bool has_pieces_in(const struct dat_file *file, u64 start, u64 size)
{
	for (size_t i = 0; i < file->piece_count; i++)
		if (file->pieces[i].offset >= start && file->pieces[i].offset - start <= size)
			return true;
	return false;
}

static bool has_pieces_of(const struct dat_file *file, const char *instance)
{
	for (size_t i = 0; i < file->piece_count; i++)
		if (file->pieces[i].instance == instance)
			return true;
	return false;
}

/* Returns where the next CPU's chunks would start. */
static u64 skip_chunks(const struct dat_file *file, u64 offset)
{
	struct dat_cursor cursor = dat_file_at(file, offset);

	for (u32 left = dat_take_number(&cursor, sizeof(u32)); left && !cursor.failed; left--)
		dat_skip(&cursor, dat_take_number(&cursor, sizeof(u32)) + sizeof(u32));
	return cursor.failed ? file->size : roundup(cursor.at, file->page_size);
}

/*
 * Makes up for a lost table. Instances and CPUs come in the order of the kernel's counts, which
 * also tell the CPUs that had no events. Only compressed pages show where a CPU's end.
 */
static int find_pieces(struct dat_file *file, u64 start)
{
	struct dat_piece piece = { .page_size = file->page_size,
				   .is_compressed = true,
				   .offset = roundup(start, file->page_size),
				   .size = 1 };
	int ret = 0;

	for (size_t i = 0; !ret && i < file->stats_count; i++) {
		const struct dat_stats *stats = &file->stats[i];

		if (!stats->events || (piece.instance ? stats->instance != piece.instance :
							has_pieces_of(file, stats->instance)))
			continue;
		piece.instance = stats->instance;
		piece.cpu = stats->cpu;
		ret = dat_add_piece(file, &piece);
		piece.offset = skip_chunks(file, piece.offset);
	}
	return ret;
}

/* Sections also follow each other, so those before any damage can be found without options. */
static int walk_sections(struct dat_file *file, u64 offset)
{
	struct dat_cursor cursor = dat_file_at(file, offset);
	int ret = 0;

	while (!ret) {
		struct section section = take_section_header(&cursor);
		u32 part = section.id - DAT_FIRST_PART_ID;

		if (cursor.failed || (!section.id && !section.size))
			break;
		if (part < DAT_PARTS && !file->parts[part])
			file->parts[part] = cursor.at - SECTION_HEADER_SIZE;
		if (section.id == SECTION_PAGES && section.is_compressed &&
		    section.size > file->page_size && !has_pieces_in(file, cursor.at, section.size))
			ret = find_pieces(file, cursor.at);
		dat_skip(&cursor, section.size);
	}
	return ret == -ENOMEM ? ret : 0;
}

static int choose_compression(struct dat_file *file, const char *name, struct error *error)
{
	const char *path = file->import->path;

	if (!strcmp(name, "none"))
		return 0;
	if (!strcmp(name, "zstd"))
		file->compression = CODEC_ZSTD;
	else if (!strcmp(name, "zlib"))
		file->compression = CODEC_ZLIB;
	else
		return error_set(error, -EBADMSG,
				 "%s is a trace-cmd file that is damaged, cut short or compressed "
				 "in a way that Rubato does not know",
				 path);
	if (codec_missing(file->compression)) {
		error_set(error, -EOPNOTSUPP,
			  "%s is compressed with %s, which this build of Rubato lacks", path, name);
		return error_remedy(error, "install its library and build Rubato again, or run "
					   "'trace-cmd convert --compression none'");
	}
	file->codec = codec_new();
	return file->codec ? 0 : error_no_memory(error);
}

int dat_open_version7(struct dat_file *file, struct dat_cursor *cursor, struct error *error)
{
	const char *path = file->import->path;
	char name[DAT_NAME_SIZE];
	u64 next, last = 0;
	int ret;

	dat_take_name(cursor, name);
	ret = choose_compression(file, name, error);
	if (ret)
		return ret;
	dat_take_name(cursor, name);
	/* A chain that turns back could go on for ever. */
	for (next = dat_take_number(cursor, sizeof(u64)); !ret && next > last;) {
		last = next;
		ret = take_options(file, &next);
	}
	if (!ret && last && !next)
		return 0;
	if (ret == -ENOMEM || walk_sections(file, cursor->at))
		return error_no_memory(error);
	if (!file->piece_count)
		return error_set(error, -EBADMSG,
				 "%s is a trace-cmd file that is damaged or cut short before the "
				 "table that says where each CPU's events are",
				 path);
	import_damage(file->import,
		      "%s is damaged or cut short: not all of its tables of CPUs are left", path);
	return 0;
}
