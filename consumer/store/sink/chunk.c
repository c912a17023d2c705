// SPDX-License-Identifier: MIT
#include "consumer/store/sink/chunk.h"

#include <fcntl.h>
#include <limits.h>

#include "consumer/store/sink/directory.h"
#include "consumer/store/sink/file.h"

#define PATH_SIZE (PATH_MAX + FOLDER_NAME_SIZE)

static const char *path_of(const struct chunk *chunk, char path[PATH_SIZE])
{
	snprintf(path, PATH_SIZE, "%s/%s", chunk->config->path, chunk->name);
	return path;
}

static struct file_sink_config file_config(const struct chunk *chunk, int fd, const char *path)
{
	return (struct file_sink_config){ fd, path, chunk->config->compress, true, true };
}

static int put_files(struct sink *sink, const struct sink_file *files, struct error *error)
{
	int ret = files ? sink_put_all(sink, files, error) : 0;

	if (ret)
		sink->ops->free(sink);
	return ret;
}

int chunk_create(const struct chunk *chunk, const struct sink_file *files, struct sink **sink,
		 struct error *error)
{
	const struct folder_owner *owner = &chunk->config->owner;
	bool flat = output_names_file(chunk->name);
	CLEANUP(close)
	int fd = (flat ? folder_create_file : folder_create)(chunk->series, SERIES_HIDDEN, owner);
	char path[PATH_SIZE];
	struct file_sink_config file = file_config(chunk, fd, path_of(chunk, path));
	int ret;

	if (fd < 0)
		return folder_error(fd, chunk->config->path, error);
	ret = flat ? file_sink_new(&file, sink, error) :
		     directory_sink_new(fd, path, owner, true, sink, error);
	ret = ret ?: put_files(*sink, files, error);
	if (!ret && renameat(chunk->series, SERIES_HIDDEN, chunk->series, chunk->name)) {
		ret = folder_error(-errno, path, error);
		(*sink)->ops->free(*sink);
	}
	if (ret)
		series_remove(chunk->series, SERIES_HIDDEN);
	else
		fsync(chunk->series);
	return ret;
}

static int resume_file(const struct chunk *chunk, struct sink **sink, bool *has_packets,
		       struct error *error)
{
	CLEANUP(close) int fd = openat(chunk->series, chunk->name, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
	int ret = fd < 0 ? -errno : 0;
	char path[PATH_SIZE];
	struct file_sink_config file = file_config(chunk, fd, path_of(chunk, path));

	return ret ? folder_error(ret, path, error) :
		     file_sink_resume(&file, sink, has_packets, error);
}

int chunk_resume(const struct chunk *chunk, const struct sink_file *files, struct sink **sink,
		 struct error *error)
{
	CLEANUP(close) int folder = -1;
	char path[PATH_SIZE];

	/* The files are there already, but compression has to be shown the schema. */
	if (output_names_file(chunk->name))
		return resume_file(chunk, sink, &(bool){ 0 }, error) ?:
			       put_files(*sink, chunk->config->compress ? files : NULL, error);
	path_of(chunk, path);
	folder = folder_open(chunk->series, chunk->name);
	if (folder < 0)
		return folder_error(folder, path, error);
	return directory_sink_new(folder, path, &chunk->config->owner, true, sink, error);
}

/* On a full disk the marks may not fit. The chunk is whole, and retention sees it all the same. */
static int finish_file(const struct output_config *config, int series, struct sink *sink,
		       const struct series_time *time, struct error *error)
{
	char mark[PATH_MAX];
	CLEANUP(close) int fd = -1;

	if (config->hook)
		fd = folder_create_file(series, series_hook_mark(basename(sink->path), mark),
					&config->owner);
	file_sink_date(sink, time);
	return sink->ops->finish(sink, error);
}

static u64 mark_folder(const struct output_config *config, int folder,
		       const struct series_time *time)
{
	u64 bytes;

	if (config->hook)
		folder_put(folder, &(struct sink_file){ SERIES_HOOK_DUE }, &config->owner, false);
	series_mark_finished(folder, time, &config->owner, &bytes);
	return bytes;
}

int chunk_finish(const struct output_config *config, int series, struct sink *sink, u64 *bytes,
		 struct error *error)
{
	struct folder_survey survey;
	struct series_time now;
	int ret;

	*bytes = 0;
	if (output_names_file(sink->path)) {
		if (sink->ops->check(sink, NULL, NULL))
			return 0;
		series_now(&now);
		ret = finish_file(config, series, sink, &now, error);
		*bytes = sink->stored;
	} else {
		int folder = directory_sink_folder(sink);

		ret = sink->ops->finish(sink, error);
		series_now(&now);
		if (!ret && !folder_survey(folder, &survey) && survey.is_trace)
			*bytes = mark_folder(config, folder, &now);
	}
	if (!ret && *bytes && config->hook)
		hook_submit(config->hook, sink->path);
	return ret;
}

/* These two return whether it is worth keeping. */
static bool mend_file(const struct chunk *chunk, const struct series_time *time)
{
	bool has_packets = true;
	struct sink *sink;

	if (resume_file(chunk, &sink, &has_packets, NULL))
		return true;
	if (has_packets)
		finish_file(chunk->config, chunk->series, sink, time, NULL);
	sink->ops->free(sink);
	return has_packets;
}

static bool mend_folder(const struct chunk *chunk, const struct series_time *time)
{
	CLEANUP(close) int folder = folder_open(chunk->series, chunk->name);
	struct folder_survey survey;

	if (!folder_survey(folder, &survey) && !survey.has_packets)
		return false;
	if (!folder_mend(folder))
		mark_folder(chunk->config, folder, time);
	return true;
}

bool chunk_recover(const struct chunk *chunk, const struct series_entry *entry)
{
	char path[PATH_SIZE], mark[PATH_MAX];

	if (!entry->finished &&
	    !(output_names_file(chunk->name) ? mend_file : mend_folder)(chunk, &entry->time)) {
		series_remove(chunk->series, chunk->name);
		return false;
	}
	if (chunk->config->hook &&
	    !faccessat(chunk->series, series_hook_mark(chunk->name, mark), F_OK, 0))
		hook_submit(chunk->config->hook, path_of(chunk, path));
	return true;
}
