// SPDX-License-Identifier: MIT
#include "consumer/read/symbols/debug/finder.h"

#include <fcntl.h>
#include <fts.h>
#include <limits.h>

#include "consumer/base/array.h"
#include "consumer/read/symbols/debug/server.h"

/* A stripped program has the same build id as its debug file. */
enum worth {
	WORTH_NOTHING,
	WORTH_EXPORTS,
	WORTH_NAMES,
	WORTH_LINES
};

struct candidate {
	char *path;
	enum worth worth;
};

static enum worth worth_of(const struct elf_file *file)
{
	if (!file)
		return WORTH_NOTHING;
	if (elf_file_section(file, ".debug_info") || elf_file_section(file, ".zdebug_info"))
		return WORTH_LINES;
	return elf_file_section_of_type(file, SHT_SYMTAB) ? WORTH_NAMES : WORTH_EXPORTS;
}

int finder_add_folder(struct finder *finder, const char *path, struct error *error)
{
	CLEANUP(free) char *whole = realpath(path, NULL);

	if (!whole || access(whole, R_OK))
		return error_errno(error, -errno, "cannot read symbols from %s", path);
	for (size_t i = 0; i < finder->folder_count; i++)
		if (!strcmp(finder->folders[i], whole))
			return 0;
	if (array_grow(&finder->folders, finder->folder_count, sizeof(whole)))
		return error_no_memory(error);
	finder->folders[finder->folder_count++] = TAKE(whole);
	return 0;
}

struct elf_file *finder_try(const char *path, const char *id)
{
	CLEANUP(elf_file_close) struct elf_file *file = NULL;

	if (elf_file_open(-1, path, &file) || strcmp(file->build_id, id))
		return NULL;
	return TAKE(file);
}

static void keep_better(struct elf_file **best, struct elf_file *other)
{
	if (worth_of(other) > worth_of(*best)) {
		elf_file_close(*best);
		*best = other;
	} else {
		elf_file_close(other);
	}
}

static void note_file(struct finder *finder, const char *path)
{
	CLEANUP(elf_file_close) struct elf_file *file = NULL;
	struct candidate *known;

	if (elf_file_open(-1, path, &file) || !*file->build_id)
		return;
	known = map_value(map_add(&finder->found, file->build_id, strlen(file->build_id)));
	if (!known || known->worth >= worth_of(file))
		return;
	free(known->path);
	*known = (struct candidate){ strdup(path), worth_of(file) };
}

/* Links to files are followed, and links to folders are not. */
static void scan(struct finder *finder, char *folder)
{
	FTS *tree = fts_open((char *[]){ folder, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
	const FTSENT *entry;

	if (!tree)
		return;
	while ((entry = fts_read(tree)))
		if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
			note_file(finder, entry->fts_path);
	fts_close(tree);
}

static struct elf_file *find_by_scanning(struct finder *finder, const char *id)
{
	const struct candidate *known;

	finder->found.value_size = sizeof(*known);
	for (size_t i = 0; !finder->scanned && i < finder->folder_count; i++)
		scan(finder, finder->folders[i]);
	finder->scanned = true;
	known = map_value(map_find(&finder->found, id, strlen(id)));
	return known && known->path ? finder_try(known->path, id) : NULL;
}

/* A server that does not answer would otherwise be waited for once for each file. */
static struct elf_file *fetch(struct finder *finder, const char *id, const char *name)
{
	CLEANUP(free) char *path = NULL;
	struct error error = { 0 };
	int ret = 0;

	if (finder->server_failed || !server_is_named())
		return NULL;
	if (!finder->server)
		ret = server_connect(finder->tell, &finder->server, &error);
	if (!ret)
		ret = server_fetch(finder->server, id, name, &path, &error);
	if (ret) {
		finder->server_failed = true;
		error_prefix(&error, "warning: no more debug files are fetched");
		finder->tell(error.cause);
	}
	return path ? finder_try(path, id) : NULL;
}

struct elf_file *finder_find(struct finder *finder, const char *id, const char *name)
{
	struct elf_file *best = NULL;

	for (size_t i = 0; i < finder->folder_count && worth_of(best) < WORTH_LINES; i++) {
		char path[PATH_MAX + 2 * BUILD_ID_SIZE];

		snprintf(path, sizeof(path), "%s/.build-id/%.2s/%s.debug", finder->folders[i], id,
			 id + strnlen(id, 2));
		keep_better(&best, finder_try(path, id));
	}
	if (worth_of(best) < WORTH_LINES)
		keep_better(&best, find_by_scanning(finder, id));
	if (worth_of(best) < WORTH_LINES)
		keep_better(&best, fetch(finder, id, name));
	return best;
}
