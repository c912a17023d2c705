// SPDX-License-Identifier: MIT
/* Lists what the paths name. A folder may hold many chunks, so only their names are looked at. */
#include "consumer/read/open/parts.h"

#include <ctype.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "consumer/base/array.h"
#include "consumer/format/flat/source.h"
#include "consumer/read/import/frame.h"
#include "consumer/read/item/log_source.h"

#define BLOCK_SIZE (64 << 10)
#define REMEDY "name the folder or file that 'rubato record' wrote"

/* Of a name such as chunk-00000012-20250314T083000Z. */
static void read_chunk_name(struct part *part)
{
	static const char prefix[] = "chunk-";
	const char *name = part->path + part->name_at;
	u64 number;
	char *end;

	if (strncmp(name, prefix, strlen(prefix)) || !isdigit((u8)name[strlen(prefix)]))
		return;
	number = strtoull(name + strlen(prefix), &end, 10);
	if (*end != '-')
		return;
	part->number = number;
	for (; *end; end++)
		if (*end >= '0' && *end <= '9')
			part->date = 10 * part->date + (*end - '0');
}

static char *allocate_path(struct parts *parts, size_t size)
{
	if (parts->block_left < size) {
		size_t block_size = MAX(size, BLOCK_SIZE);

		if (array_grow(&parts->blocks, parts->block_count, sizeof(char *)))
			return NULL;
		parts->blocks[parts->block_count] = malloc(block_size);
		if (!parts->blocks[parts->block_count])
			return NULL;
		parts->block_count++;
		parts->block_left = block_size;
	}
	parts->block_left -= size;
	return parts->blocks[parts->block_count - 1] + parts->block_left;
}

/* NULL if memory is short. */
static struct part *add_part(struct parts *parts, const char *folder, const char *name)
{
	struct part *part;
	char *path, *end;

	if (array_grow(&parts->items, parts->count, sizeof(*part)))
		return NULL;
	path = allocate_path(parts, strlen(folder) + strlen(name) + sizeof("/"));
	if (!path)
		return NULL;
	end = stpcpy(stpcpy(stpcpy(path, folder), *folder ? "/" : ""), name);
	while (end > path + 1 && end[-1] == '/')
		*--end = '\0';
	part = &parts->items[parts->count++];
	*part = (struct part){ .path = path, .name_at = basename(path) - path };
	read_chunk_name(part);
	return part;
}

static int compare_parts(const void *left, const void *right)
{
	const struct part *a = left, *b = right;

	if (a->number != b->number)
		return a->number < b->number ? -1 : 1;
	return strcmp(a->path, b->path);
}

int refuse_folder(const char *path, int length, struct error *error)
{
	error_set(error, -ENOENT, "%.*s is not a trace, and holds none that you may read", length,
		  path);
	return error_remedy(error, REMEDY);
}

static int explain_unlisted(const char *path, int code, struct error *error)
{
	if (code == -ENOTDIR) {
		error_set(error, code, "%s is not a trace", path);
		return error_remedy(error, REMEDY);
	}
	error_errno(error, code, "cannot open %s", path);
	if (code == -EACCES)
		return error_remedy(error, "a trace is private: read it as its owner, or as root");
	return code;
}

static int add_folder(struct parts *parts, const char *path, u32 operand, struct error *error)
{
	CLEANUP(closedir) DIR *folder = opendir(path);
	size_t first = parts->count;

	if (!folder)
		return explain_unlisted(path, -errno, error);
	for (struct dirent *entry; (entry = readdir(folder));) {
		struct part *part;

		if (entry->d_name[0] == '.')
			continue;
		part = add_part(parts, path, entry->d_name);
		if (!part)
			return error_no_memory(error);
		part->folder = operand;
	}
	if (parts->count == first)
		return refuse_folder(path, strlen(path), error);
	qsort(parts->items + first, parts->count - first, sizeof(*parts->items), compare_parts);
	return 0;
}

int parts_add(struct parts *parts, const char *path, struct error *error)
{
	struct part *part = add_part(parts, "", path);
	u32 operand = ++parts->operands;

	if (!part)
		return error_no_memory(error);
	if (part->number)
		return 0;
	part->is_log = log_source_detect(part->path);
	if (part->is_log || flat_is_piped(part->path) || path_is_trace(part->path))
		return 0;
	part->is_foreign = import_recognises(part->path);
	if (part->is_foreign)
		return 0;
	parts->count--;
	return add_folder(parts, part->path, operand, error);
}

struct shelves *parts_add_shelves(struct parts *parts, const char *name)
{
	struct part *part = add_part(parts, "", name);

	if (!part)
		return NULL;
	part->number = 0; /* whatever it is called */
	part->shelves = shelves_new(name);
	return part->shelves;
}

void parts_expect_growth(struct parts *parts, const char *chunk)
{
	struct part first = { .path = (char *)chunk, .name_at = basename(chunk) - chunk };

	read_chunk_name(&first);
	for (struct part *part = parts->items; part < parts->items + parts->count; part++)
		if (part->folder == parts->operands && part->number >= first.number)
			part->grows = true;
}

static bool is_newer(const struct timespec *a, const struct timespec *b)
{
	return a->tv_sec != b->tv_sec ? a->tv_sec > b->tv_sec : a->tv_nsec > b->tv_nsec;
}

static int add_newest(struct parts *parts, struct error *error)
{
	CLEANUP(parts) struct parts here = { 0 };
	const char *path = path_is_trace(".") ? "." : NULL;
	struct timespec newest = { 0 };
	struct error failure = { 0 };

	if (!path && add_folder(&here, ".", 1, &failure) && failure.code != -ENOENT) {
		*error = failure;
		return error_code(error);
	}
	for (size_t i = 0; i < here.count; i++) {
		const char *name = here.items[i].path + here.items[i].name_at;
		struct stat status;

		if (!path_is_trace(name) || stat(name, &status) ||
		    is_newer(&newest, &status.st_mtim))
			continue;
		newest = status.st_mtim;
		path = name;
	}
	if (path)
		return add_part(parts, "", path) ? 0 : error_no_memory(error);
	error_set(error, -ENOENT, "the current folder holds no trace that you may read");
	return error_remedy(error, "name one, or make one with 'rubato record'");
}

int parts_list(const char *const *paths, size_t count, struct parts *parts, struct error *error)
{
	int ret = count ? 0 : add_newest(parts, error);

	for (size_t i = 0; i < count && !ret; i++)
		ret = parts_add(parts, paths[i], error);
	return ret;
}

void cleanup_parts(struct parts *parts)
{
	for (size_t i = 0; i < parts->count; i++)
		shelves_release(parts->items[i].shelves);
	for (size_t i = 0; i < parts->block_count; i++)
		free(parts->blocks[i]);
	free(parts->blocks);
	free(parts->items);
	rubato_trace_close(parts->probed);
}
