// SPDX-License-Identifier: MIT
#include "consumer/sink/output.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "consumer/base/clock.h"
#include "consumer/sink/directory.h"

#define CHUNK_PATH_SIZE (PATH_MAX + FOLDER_NAME_SIZE)

struct output {
	struct output_config config;
	char path[PATH_MAX];
	int folder; /* locked */
	bool created;
	u64 last_number;
	struct sink *open; /* the sinks that are not finished */
	_Atomic u64 bytes;
};

int output_new(const struct output_config *config, struct output **out, struct error *error)
{
	size_t length = strlen(config->path);
	struct output *output;

	if (!fnmatch("@(-|*.rbt|exec:*|pci:*)", config->path, FNM_EXTMATCH)) {
		error_usage(error, "'%s' names a file, a pipe or a device", config->path);
		return error_remedy(error,
				    "this version writes folders only: give -o a folder's name");
	}
	if (length >= PATH_MAX)
		return error_errno(error, -ENAMETOOLONG, "cannot use the output's path");
	output = calloc(1, sizeof(*output));
	if (!output)
		return error_no_memory(error);
	while (length > 1 && config->path[length - 1] == '/')
		length--;
	output->config = *config;
	output->config.path = memcpy(output->path, config->path, length);
	output->folder = -1;
	*out = output;
	return 0;
}

void output_free(struct output *output)
{
	if (!output)
		return;
	for (struct sink *sink = output->open, *next; sink; sink = next) {
		next = sink->next;
		sink->ops->free(sink);
	}
	cleanup_close(&output->folder);
	free(output);
}

static void create_parents(char *path)
{
	for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(path, 0755);
		*slash = '/';
	}
}

static bool is_in_place(const struct output *output)
{
	struct stat named, held;

	return output->folder >= 0 && !stat(output->path, &named) &&
	       !fstat(output->folder, &held) && named.st_dev == held.st_dev &&
	       named.st_ino == held.st_ino;
}

/* Opens the folder that has the path now: it may have been removed, moved or mounted over. */
static int enter(struct output *output, struct error *error)
{
	CLEANUP(close) int folder = -1;

	if (is_in_place(output))
		return 0;
	if (output->config.continues)
		create_parents(output->path);
	folder = folder_create(AT_FDCWD, output->path, &output->config.owner);
	output->created = folder >= 0;
	if (folder == -EEXIST) {
		folder = open(output->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (folder < 0 && errno == ENOTDIR) {
			error_set(error, -EEXIST, "%s exists, and is not a folder", output->path);
			return error_remedy(error, "choose another name with -o");
		}
		folder = folder < 0 ? -errno : folder;
	}
	if (folder < 0)
		return folder_error(folder, output->path, error);
	if (faccessat(folder, ".", W_OK, AT_EACCESS))
		return folder_error(-errno, output->path, error);
	if (flock(folder, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
		error_set(error, -EBUSY, "another trace is being written to %s", output->path);
		return error_remedy(error, "choose another folder with -o");
	}
	if (output->created && output->config.series) {
		CLEANUP(close) int parent = folder_open(folder, "..");

		fsync(parent);
	}
	cleanup_close(&output->folder);
	output->folder = TAKE_FD(folder);
	output->bytes = 0;
	return 0;
}

static int list_series(const struct output *output, struct series_list *list, struct error *error)
{
	int ret = series_list(output->folder, list);

	return ret ? error_errno(error, ret, "cannot read %s", output->path) : 0;
}

static int remove_chunk(const struct output *output, const char *name, struct error *error)
{
	int ret = series_remove(output->folder, name);

	return ret ? error_errno(error, ret, "cannot remove %s/%s", output->path, name) : 0;
}

struct stranger {
	const struct series_list *list;
	bool in_trace;
	char name[NAME_MAX + 1];
};

/* Any file beside the metadata would be taken for a stream. */
static int find_stranger(int folder, const char *name, void *context)
{
	struct stranger *stranger = context;

	for (size_t i = 0; i < stranger->list->count; i++)
		if (!strcmp(name, stranger->list->entries[i].name))
			return 0;
	if (!strcmp(name, "lost+found") || !strcmp(name, SERIES_HIDDEN) ||
	    (stranger->in_trace && folder_owns(name)))
		return 0;
	snprintf(stranger->name, sizeof(stranger->name), "%s", name);
	return 1;
}

int output_claim(struct output *output, struct error *error)
{
	CLEANUP(series_list) struct series_list list = { 0 };
	const struct output_config *config = &output->config;
	struct stranger stranger = { &list };
	struct folder_survey survey;
	int ret = enter(output, error);

	if (ret || output->created)
		return ret;
	ret = list_series(output, &list, error);
	if (ret)
		return ret;
	stranger.in_trace = !folder_survey(output->folder, &survey) && survey.is_trace;
	if (!config->series && folder_each(output->folder, find_stranger, &stranger) > 0) {
		error_set(error, -EEXIST,
			  "%s already exists, and holds '%s', which is no part of a trace",
			  output->path, stranger.name);
		return error_remedy(
			error, "name a new or empty folder with -o; --force removes only traces");
	}
	if (config->series && config->continues && !survey.is_trace)
		return output_recover(output, error);
	if ((survey.is_trace || list.count) && !config->force) {
		error_set(error, -EEXIST, "%s already exists, and holds a trace", output->path);
		return error_remedy(error,
				    "choose another name with -o, or replace it with --force");
	}
	for (size_t i = 0; !ret && i < list.count; i++)
		ret = remove_chunk(output, list.entries[i].name, error);
	if (!ret && survey.is_trace && (ret = folder_clear(output->folder)))
		return folder_error(ret, output->path, error);
	return ret;
}

static void chunk_path(const struct output *output, const char *name, char path[CHUNK_PATH_SIZE])
{
	snprintf(path, CHUNK_PATH_SIZE, "%s/%s", output->path, name);
}

static int new_sink(struct output *output, int folder, const char *path,
		    const struct sink_file *files, struct sink **sink, struct error *error)
{
	int ret = directory_sink_new(folder, path, &output->config.owner, output->config.series,
				     sink, error);

	if (ret)
		return ret;
	ret = files ? sink_put_all(*sink, files, error) : 0;
	if (ret)
		(*sink)->ops->free(*sink);
	return ret;
}

static struct sink *keep_open(struct output *output, struct sink *sink, u64 number)
{
	sink->chunk = number;
	sink->next = output->open;
	output->open = sink;
	return sink;
}

static int begin_chunk(struct output *output, enum series_kind kind, const struct sink_file *files,
		       struct sink **sink, struct error *error)
{
	char name[FOLDER_NAME_SIZE], path[CHUNK_PATH_SIZE];
	CLEANUP(close) int chunk = -1;
	int ret = enter(output, error) ?: remove_chunk(output, SERIES_HIDDEN, error);

	if (ret)
		return ret;
	series_name(kind, output->last_number + 1, name);
	chunk_path(output, name, path);
	chunk = folder_create(output->folder, SERIES_HIDDEN, &output->config.owner);
	if (chunk < 0)
		return folder_error(chunk, output->path, error);
	ret = new_sink(output, chunk, path, files, sink, error);
	if (!ret && renameat(output->folder, SERIES_HIDDEN, output->folder, name)) {
		ret = folder_error(-errno, path, error);
		(*sink)->ops->free(*sink);
	}
	if (ret)
		series_remove(output->folder, SERIES_HIDDEN);
	else
		fsync(output->folder);
	return ret;
}

int output_begin(struct output *output, enum series_kind kind, const struct sink_file *files,
		 struct sink **out, struct error *error)
{
	struct sink *sink;
	int ret;

	if (output->config.series) {
		ret = begin_chunk(output, kind, files, &sink, error);
	} else {
		ret = enter(output, error) ?:
			      new_sink(output, output->folder, output->path, files, &sink, error);
		if (ret && output->created && !folder_clear(output->folder))
			rmdir(output->path);
	}
	if (!ret)
		*out = keep_open(output, sink, ++output->last_number);
	return ret;
}

static struct sink *find_open(const struct output *output, u64 number)
{
	struct sink *sink = output->open;

	while (sink && sink->chunk != number)
		sink = sink->next;
	return sink;
}

int output_resume(struct output *output, u64 number, struct sink **out, struct error *error)
{
	CLEANUP(series_list) struct series_list list = { 0 };
	struct sink *sink = find_open(output, number);
	int ret = sink ? 0 : enter(output, error) ?: list_series(output, &list, error);

	output->last_number = MAX(output->last_number, number);
	for (size_t i = 0; !ret && !sink && i < list.count; i++) {
		CLEANUP(close) int chunk = -1;
		char path[CHUNK_PATH_SIZE];

		if (list.entries[i].number != number)
			continue;
		chunk_path(output, list.entries[i].name, path);
		chunk = folder_open(output->folder, list.entries[i].name);
		ret = chunk < 0 ? folder_error(chunk, path, error) :
				  new_sink(output, chunk, path, NULL, &sink, error);
		if (!ret)
			keep_open(output, sink, number);
	}
	if (ret)
		return ret;
	if (!sink)
		return error_set(error, -ESTALE, "chunk %llu was removed from %s", number,
				 output->path);
	*out = sink;
	return 0;
}

/* On a full disk the marks may not fit. The chunk is whole, and retention sees it all the same. */
static u64 mark_finished(struct output *output, int chunk, const struct series_time *time)
{
	u64 bytes;

	if (output->config.hook)
		folder_put(chunk, &(struct sink_file){ HOOK_DUE }, &output->config.owner, false);
	series_mark_finished(chunk, time, &output->config.owner, &bytes);
	return bytes;
}

static void recover_chunk(struct output *output, const struct series_entry *entry)
{
	CLEANUP(close) int chunk = folder_open(output->folder, entry->name);
	char path[CHUNK_PATH_SIZE];
	struct folder_survey survey;

	if (!entry->finished) {
		if (!folder_survey(chunk, &survey) && !survey.has_packets) {
			series_remove(output->folder, entry->name);
			return;
		}
		if (!folder_mend(chunk))
			mark_finished(output, chunk, &entry->time);
	}
	output->last_number = MAX(output->last_number, entry->number);
	output->bytes += entry->bytes;
	chunk_path(output, entry->name, path);
	if (output->config.hook && !faccessat(chunk, HOOK_DUE, F_OK, 0))
		hook_submit(output->config.hook, path);
}

int output_recover(struct output *output, struct error *error)
{
	CLEANUP(series_list) struct series_list list = { 0 };
	int ret = enter(output, error) ?: list_series(output, &list, error);

	if (ret)
		return ret;
	output->bytes = 0;
	series_remove(output->folder, SERIES_HIDDEN);
	for (size_t i = 0; i < list.count; i++)
		if (!find_open(output, list.entries[i].number))
			recover_chunk(output, &list.entries[i]);
	return 0;
}

struct sink *output_oldest(const struct output *output)
{
	struct sink *oldest = output->open;

	for (struct sink *sink = oldest; sink; sink = sink->next)
		if (sink->chunk < oldest->chunk)
			oldest = sink;
	return oldest;
}

int output_finish(struct output *output, struct sink *sink, struct error *error)
{
	int ret = sink->ops->finish(sink, error), folder = directory_sink_folder(sink);
	struct sink **link = &output->open;
	struct folder_survey survey;
	struct series_time now;

	if (!ret && !folder_survey(folder, &survey) && survey.is_trace) {
		series_now(&now);
		output->bytes += output->config.series ? mark_finished(output, folder, &now) :
							 survey.bytes;
		if (output->config.hook)
			hook_submit(output->config.hook, sink->path);
	}
	while (*link != sink)
		link = &(*link)->next;
	*link = sink->next;
	sink->ops->free(sink);
	return ret;
}

int output_tidy(struct output *output, u64 *wait_ns, struct error *error)
{
	const struct retention *keep = &output->config.keep;
	struct retention_facts facts = { .coming = output->config.chunk_size };
	CLEANUP(series_list) struct series_list list = { 0 };
	size_t closed = 0, doomed;
	struct statvfs disk;
	u64 bytes = 0;
	int ret;

	*wait_ns = CLOCK_NEVER;
	if ((!keep->size && !keep->age_ns && !keep->free) || !is_in_place(output))
		return 0;
	ret = list_series(output, &list, error);
	if (ret)
		return ret;
	if (fstatvfs(output->folder, &disk))
		return error_errno(error, -errno, "cannot tell the free space in %s", output->path);
	facts.free = (u64)disk.f_bavail * disk.f_frsize;
	series_now(&facts.now);
	for (size_t i = 0; i < list.count; i++)
		if (!find_open(output, list.entries[i].number))
			list.entries[closed++] = list.entries[i];
	list.count = closed;

	doomed = retention_judge(keep, &list, &facts, wait_ns);
	for (size_t i = 0; i < list.count; i++) {
		int failed = i < doomed ? remove_chunk(output, list.entries[i].name, error) : 0;

		if (i >= doomed || failed)
			bytes += list.entries[i].bytes;
		ret = failed ?: ret;
	}
	output->bytes = bytes;
	return ret;
}

u64 output_bytes(const struct output *output)
{
	return output->bytes;
}
