// SPDX-License-Identifier: MIT
#include "consumer/store/sink/directory.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/read_at.h"
#include "consumer/format/schema/schema.h"
#include "consumer/format/schema/seal.h"

#define PARTS 2 /* of a packet as it is written: a copy of its header, and its records */

struct directory {
	struct sink sink;
	int folder;
	struct folder_owner owner;
	bool durable;
	bool sealed;
	pthread_mutex_t lock; /* of `files` */
	int *files;
	size_t file_count;
	char path[];
};

static struct directory *directory_of(const struct sink *sink)
{
	return (struct directory *)sink;
}

static int removed(const struct sink *sink, struct error *error)
{
	return error_set(error, -ESTALE, "%s was removed while it was being written", sink->path);
}

static int failure(const struct sink *sink, int code, struct error *error)
{
	if (code == -ENOENT || code == -ESTALE)
		return removed(sink, error);
	return folder_error(code, sink->path, error);
}

static int directory_put(struct sink *sink, const struct sink_file *file, struct error *error)
{
	struct directory *directory = directory_of(sink);
	struct sink_file stored = *file;
	CLEANUP(free) char *sealed = NULL;
	int ret;

	if (directory->sealed && seal_covers(file->name)) {
		sealed = seal_file(file->name, file->data, file->size, &stored.size);
		if (!sealed)
			return error_no_memory(error);
		stored.data = sealed;
	}
	ret = folder_put(directory->folder, &stored, &directory->owner, directory->durable);
	return ret ? failure(sink, ret, error) : 0;
}

static int keep_file(struct directory *directory, int fd)
{
	int *files;

	pthread_mutex_lock(&directory->lock);
	files = reallocarray(directory->files, directory->file_count + 1, sizeof(*files));
	if (files) {
		directory->files = files;
		files[directory->file_count++] = fd;
	}
	pthread_mutex_unlock(&directory->lock);
	return files ? 0 : -ENOMEM;
}

static int open_file(struct directory *directory, const struct sink_stream *stream)
{
	char name[FOLDER_NAME_SIZE];
	int fd;

	folder_stream_name(stream, name);
	if (!stream->offset)
		return folder_create_file(directory->folder, name, &directory->owner);
	fd = openat(directory->folder, name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static int directory_open(struct sink *sink, struct sink_stream *stream, struct error *error)
{
	struct stat status;

	if (stream->handle < 0) {
		CLEANUP(close) int fd = open_file(directory_of(sink), stream);
		int ret = fd < 0 ? fd : keep_file(directory_of(sink), fd);

		if (ret)
			return failure(sink, ret, error);
		stream->handle = TAKE_FD(fd);
	}
	if (!stream->offset)
		return 0;
	if (fstat(stream->handle, &status))
		return failure(sink, -errno, error);
	if (status.st_size < stream->offset)
		return removed(sink, error);
	return ftruncate(stream->handle, stream->offset) ? failure(sink, -errno, error) : 0;
}

/* A short write does not say why it was short: writing the rest does. */
static int write_packet(int fd, const struct iovec parts[PARTS], size_t done, u64 offset)
{
	for (const struct iovec *part = parts; part < parts + PARTS; part++) {
		while (done < part->iov_len) {
			ssize_t written = pwrite(fd, (const u8 *)part->iov_base + done,
						 part->iov_len - done, offset + done);

			if (written <= 0)
				return written ? -errno : -EIO;
			done += written;
		}
		done -= part->iov_len;
		offset += part->iov_len;
	}
	return 0;
}

/* A ring is mapped read-only, so the seal goes on a copy of the header. */
static void split_packet(const struct directory *directory, const struct iovec *packet,
			 struct rubato_packet_header *copy, struct iovec parts[PARTS])
{
	struct rubato_packet_header *header = packet->iov_base;

	*copy = *header;
	if (directory->sealed)
		seal_packet(copy, header + 1);
	parts[0] = (struct iovec){ copy, sizeof(*copy) };
	parts[1] = (struct iovec){ header + 1, packet->iov_len - sizeof(*header) };
}

static int directory_append(struct sink *sink, const struct sink_stream *stream,
			    const struct iovec *packets, int count, struct error *error)
{
	struct rubato_packet_header headers[SINK_BATCH];
	struct iovec parts[SINK_BATCH * PARTS] = { 0 };
	u64 end = stream->offset;
	int whole, ret;
	ssize_t left;

	for (size_t i = 0; i < count; i++)
		split_packet(directory_of(sink), &packets[i], &headers[i], &parts[i * PARTS]);
	left = pwritev(stream->handle, parts, count * PARTS, stream->offset);
	if (left < 0)
		return failure(sink, -errno, error);
	for (whole = 0; whole < count && left >= packets[whole].iov_len; whole++) {
		left -= packets[whole].iov_len;
		end += packets[whole].iov_len;
	}
	if (whole == count)
		return whole;
	ret = write_packet(stream->handle, &parts[(size_t)whole * PARTS], left, end);
	if (!ret)
		return whole + 1;
	/* One torn packet would make babeltrace2 refuse the whole trace. */
	if (ftruncate(stream->handle, end))
		ret = -errno;
	return whole ?: failure(sink, ret, error);
}

static int directory_check(struct sink *sink, const struct sink_stream *stream, struct error *error)
{
	struct stat status;

	if (fstat(stream->handle, &status))
		return failure(sink, -errno, error);
	return status.st_nlink ? 0 : removed(sink, error);
}

static int directory_finish(struct sink *sink, struct error *error)
{
	struct directory *directory = directory_of(sink);
	int ret = 0;

	while (directory->file_count) {
		int fd = directory->files[--directory->file_count];

		if (directory->durable && fdatasync(fd))
			ret = -errno;
		if (close(fd))
			ret = -errno;
	}
	if (directory->durable && fsync(directory->folder))
		ret = -errno;
	return ret ? failure(sink, ret, error) : 0;
}

static void directory_free(struct sink *sink)
{
	struct directory *directory = directory_of(sink);

	while (directory->file_count)
		close(directory->files[--directory->file_count]);
	cleanup_close(&directory->folder);
	free(directory->files);
	free(directory);
}

static const struct sink_ops directory_ops = {
	.put = directory_put,
	.open = directory_open,
	.append = directory_append,
	.check = directory_check,
	.finish = directory_finish,
	.free = directory_free,
};

/* A folder has one version, so one that was begun in version 1 is also finished in it. */
static bool was_begun_unsealed(int folder)
{
	CLEANUP(close)
	int fd = openat(folder, SCHEMA_JSON_PATH, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	char start[64];
	size_t size = fd < 0 ? 0 : read_at(fd, start, sizeof(start), 0);

	return seal_schema_version(start, size) == RUBATO_FORMAT_VERSION;
}

int directory_sink_new(int folder, const char *path, const struct folder_owner *owner, bool durable,
		       struct sink **sink, struct error *error)
{
	CLEANUP(free)
	struct directory *directory = calloc(1, sizeof(*directory) + strlen(path) + 1);
	CLEANUP(close) int side = folder_create(folder, FOLDER_SIDE, owner);

	if (!directory)
		return error_no_memory(error);
	if (side < 0 && side != -EEXIST)
		return folder_error(side, path, error);
	directory->folder = folder_open(folder, ".");
	if (directory->folder < 0)
		return folder_error(directory->folder, path, error);
	directory->sink.ops = &directory_ops;
	directory->sink.path = memcpy(directory->path, path, strlen(path));
	directory->owner = *owner;
	directory->durable = durable;
	directory->sealed = !was_begun_unsealed(folder);
	pthread_mutex_init(&directory->lock, NULL);
	*sink = &TAKE(directory)->sink;
	return 0;
}

int directory_sink_folder(const struct sink *sink)
{
	return directory_of(sink)->folder;
}
