// SPDX-License-Identifier: MIT
#include "consumer/read/import/dat/file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "consumer/base/array.h"

#define PAGE_SIZE_MIN 1024
#define PAGE_SIZE_MAX (4 << 20)

struct dat_cursor dat_file_at(const struct dat_file *file, u64 offset)
{
	return (struct dat_cursor){ file->fd, file->big_endian, .at = offset, .end = file->size };
}

struct dat_cursor dat_file_part(const struct dat_file *file, enum dat_part part)
{
	if (!file->parts[part])
		return (struct dat_cursor){ .failed = true };
	if (file->version == 6)
		return dat_file_at(file, file->parts[part]);
	return dat_section(file, file->parts[part], DAT_FIRST_PART_ID + part);
}

char *dat_file_text(const struct dat_file *file, enum dat_part part)
{
	static const char *const names[DAT_PARTS] = {
		[DAT_KALLSYMS] = "the kernel's symbols",
		[DAT_PRINTK_FORMATS] = "the kernel's strings",
		[DAT_COMMS] = "the names of tasks",
	};
	CLEANUP(dat_cursor) struct dat_cursor cursor = dat_file_part(file, part);
	char *text = dat_take_sized(&cursor, part == DAT_COMMS ? sizeof(u64) : sizeof(u32));

	if (!text && file->parts[part])
		import_damage(file->import, "%s: %s are damaged or cut short, and are left out",
			      file->import->path, names[part]);
	return text;
}

u8 *dat_file_expand(const struct dat_file *file, struct dat_cursor *cursor, u32 *size)
{
	u32 packed_size = dat_take_number(cursor, sizeof(u32));
	u32 whole_size = dat_take_number(cursor, sizeof(u32));
	CLEANUP(free) u8 *packed = (u8 *)dat_take_text(cursor, packed_size);
	CLEANUP(free)
	u8 *whole = packed && whole_size <= DAT_TEXT_MAX ? malloc(whole_size + 1) : NULL;

	if (!whole || !file->codec ||
	    !codec_expand(file->codec, file->compression, packed, packed_size, whole, whole_size))
		return NULL;
	*size = whole_size;
	return TAKE(whole);
}

const struct dat_stats *dat_file_stats(const struct dat_file *file, const struct dat_piece *piece)
{
	for (const struct dat_stats *at = file->stats; at && at < file->stats + file->stats_count;
	     at++)
		if (at->cpu == piece->cpu && at->instance == piece->instance)
			return at;
	return NULL;
}

int dat_add_piece(struct dat_file *file, const struct dat_piece *piece)
{
	if (file->piece_count == DAT_PIECES_MAX || piece->cpu >= IMPORT_CPUS_MAX)
		return -E2BIG;
	if (array_grow(&file->pieces, file->piece_count, sizeof(*piece)))
		return -ENOMEM;
	file->pieces[file->piece_count++] = *piece;
	return 0;
}

bool dat_is_page_size(u64 size)
{
	return size >= PAGE_SIZE_MIN && size <= PAGE_SIZE_MAX && !(size & (size - 1));
}

/* The first header has the size of trace-cmd's own long, which need not be the kernel's. */
static void find_word(struct dat_file *file)
{
	CLEANUP(dat_cursor) struct dat_cursor cursor = dat_file_part(file, DAT_PAGE_HEADER);
	CLEANUP(free) char *text = NULL;
	const char *commit;

	dat_expect(&cursor, "header_page");
	text = dat_take_sized(&cursor, sizeof(u64));
	commit = text ? strstr(text, "commit;") : NULL;
	commit = commit ? strstr(commit, "size:") : NULL;
	if (commit && (!strncmp(commit, "size:4;", 7) || !strncmp(commit, "size:8;", 7)))
		file->word = commit[strlen("size:")] - '0';
	else
		import_damage(file->import, "%s: the description of its pages is damaged",
			      file->import->path);
}

static int read_start(struct dat_file *file, struct dat_cursor *cursor, struct error *error)
{
	const char *path = file->import->path;
	char version[DAT_NAME_SIZE];
	u8 order;

	dat_take_name(cursor, version);
	file->version = strtoul(version, NULL, 10);
	if (file->version && file->version != 6 && file->version != 7) {
		error_set(error, -EPROTONOSUPPORT,
			  "%s is a trace-cmd file of version %u, and Rubato reads 6 and 7", path,
			  file->version);
		return error_remedy(error,
				    "make text of it with 'trace-cmd report', and name that");
	}
	order = dat_take_number(cursor, 1);
	file->big_endian = cursor->big_endian = order;
	file->word = dat_take_number(cursor, 1);
	file->page_size = dat_take_number(cursor, sizeof(u32));
	if (!file->version || order > 1 || (file->word != 4 && file->word != 8) ||
	    !dat_is_page_size(file->page_size))
		return error_set(
			error, -EBADMSG,
			"%s is a trace-cmd file whose first header is damaged or cut short", path);
	return 0;
}

int dat_file_open(struct dat_file *file, struct import *import, struct error *error)
{
	struct dat_cursor cursor;
	struct stat status;
	int ret;

	file->import = import;
	file->stats_instance = import_keep(import, "", 0);
	file->fd = open(import->path, O_RDONLY | O_CLOEXEC);
	if (file->fd < 0 || fstat(file->fd, &status))
		return error_errno(error, -errno, "cannot open %s", import->path);
	file->size = status.st_size;
	cursor = dat_file_at(file, strlen(DAT_MAGIC));
	ret = read_start(file, &cursor, error);
	if (ret)
		return ret;
	ret = (file->version == 6 ? dat_open_version6 : dat_open_version7)(file, &cursor, error);
	if (ret)
		return ret;
	if (file->has_text && !file->piece_count) {
		error_set(error, -EMEDIUMTYPE, "%s holds a latency tracer's text, and no events",
			  import->path);
		return error_remedy(error, "read it with 'trace-cmd report'");
	}
	find_word(file);
	return 0;
}

void cleanup_dat_file(struct dat_file *file)
{
	if (file->import)
		cleanup_close(&file->fd);
	codec_free(file->codec);
	free(file->pieces);
	free(file->stats);
	free(file->tgids);
}
