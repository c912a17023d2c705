// SPDX-License-Identifier: MIT
/* A trace's folder as a source. It keeps no descriptor, so any number of chunks and CPUs fit. */
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/read_at.h"
#include "consumer/format/schema/schema.h"
#include "consumer/format/schema/seal.h"
#include "consumer/format/source.h"

const char *const source_channel_names[STREAM_CHANNELS] = { "events", "frequency", "graph" };

struct directory {
	struct source source;
	char *path; /* absolute, in case the program changes its folder */
};

static int open_inside(const char *folder, const char *name)
{
	char path[PATH_MAX];
	int fd;

	if (snprintf(path, sizeof(path), "%s/%s", folder, name) >= sizeof(path))
		return -ENAMETOOLONG;
	/* A FIFO in a file's place must not block. */
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	return fd < 0 ? -errno : fd;
}

static ssize_t read_fully(int fd, u64 offset, void *buffer, size_t size)
{
	size_t got = read_at(fd, buffer, size, offset);

	return got < size && errno ? -errno : (ssize_t)got;
}

static int open_stream(const struct directory *directory, const struct source_stream *stream)
{
	char name[32];

	snprintf(name, sizeof(name), "%s_%u", source_channel_names[stream->channel], stream->cpu);
	return open_inside(directory->path, name);
}

static ssize_t directory_read(struct source *source, const struct source_stream *stream, u64 offset,
			      void *buffer, size_t size)
{
	CLEANUP(close) int fd = open_stream((struct directory *)source, stream);

	return fd < 0 ? fd : read_fully(fd, offset, buffer, size);
}

/* One flipped bit cannot both take away the schema's seal and change the version that it states. */
static int unseal(struct source *source, const char *path, char *data, size_t *size)
{
	enum seal_state state;

	if (!seal_covers(path))
		return 0;
	state = unseal_file(path, data, size);
	if (!strcmp(path, SCHEMA_JSON_PATH)) {
		u32 version = seal_schema_version(data, *size);

		/* Whatever its seal is like, the parser refuses it and says why. */
		if (version > SEALED_FORMAT_VERSION)
			return 0;
		if (version == SEALED_FORMAT_VERSION)
			source->sealed = true;
	}
	if (state == SEAL_BROKEN || (state == SEAL_MISSING && source->sealed))
		return -EBADMSG;
	return state == SEAL_MENDED ? SOURCE_MENDED : 0;
}

static int directory_side_file(struct source *source, const char *path, size_t limit, char **data,
			       size_t *size)
{
	CLEANUP(close) int fd = open_inside(((struct directory *)source)->path, path);
	CLEANUP(free) char *bytes = NULL;
	struct stat status;
	ssize_t got;
	int ret;

	if (fd < 0)
		return fd;
	if (fstat(fd, &status))
		return -errno;
	if (status.st_size > limit + SEAL_SIZE_MAX)
		return -EFBIG;
	bytes = malloc(status.st_size + 1);
	if (!bytes)
		return -ENOMEM;
	got = read_fully(fd, 0, bytes, status.st_size);
	if (got < 0)
		return got;
	bytes[got] = '\0';
	*size = got;
	ret = unseal(source, path, bytes, size);
	if (ret < 0)
		return ret;
	if (*size > limit)
		return -EFBIG;
	*data = TAKE(bytes);
	return ret;
}

static int directory_side_names(struct source *source,
				int (*visit)(void *context, const char *path), void *context)
{
	const int length = strcspn(SCHEMA_JSON_PATH, "/");
	CLEANUP(closedir) DIR *side = NULL;
	char path[PATH_MAX];
	int ret = 0;

	snprintf(path, sizeof(path), "%s/%.*s", ((struct directory *)source)->path, length,
		 SCHEMA_JSON_PATH);
	side = opendir(path);
	for (struct dirent *entry; side && !ret && (entry = readdir(side));) {
		snprintf(path, sizeof(path), "%.*s/%s", length, SCHEMA_JSON_PATH, entry->d_name);
		if (*entry->d_name != '.' && entry->d_type != DT_DIR)
			ret = visit(context, path);
	}
	return ret;
}

static void directory_free(struct source *source)
{
	free(((struct directory *)source)->path);
	free(source->streams);
	free(source->name);
	free(source);
}

DEFINE_CLEANUP(struct source *, directory_free)

static const struct source_ops directory_ops = { directory_read, directory_side_file,
						 directory_free, directory_side_names };

static bool parse_stream_name(const char *name, struct source_stream *stream)
{
	const char *number = strchr(name, '_');
	unsigned long cpu = number ? strtoul(number + 1, NULL, 10) : SCHEMA_CPUS_MAX;

	for (u32 channel = 0; channel < STREAM_CHANNELS && cpu < SCHEMA_CPUS_MAX; channel++) {
		char exact[32];

		snprintf(exact, sizeof(exact), "%s_%lu", source_channel_names[channel], cpu);
		if (!strcmp(name, exact)) {
			*stream = (struct source_stream){ channel, cpu };
			return true;
		}
	}
	return false;
}

static int list_streams(struct source *source, DIR *folder)
{
	for (struct dirent *entry; (entry = readdir(folder));) {
		struct source_stream stream, *streams;
		struct stat status;

		if (!parse_stream_name(entry->d_name, &stream) ||
		    fstatat(dirfd(folder), entry->d_name, &status, 0) || !S_ISREG(status.st_mode))
			continue;
		streams = reallocarray(source->streams, source->stream_count + 1, sizeof(stream));
		if (!streams)
			return -ENOMEM;
		stream.size = status.st_size;
		streams[source->stream_count++] = stream;
		source->streams = streams;
	}
	return 0;
}

/* Any one sign is enough, so that a trace that lacks a file is reported rather than passed over. */
bool directory_is_trace(const char *path)
{
	static const char *const signs[] = { SCHEMA_JSON_PATH, "events_0", "frequency_0" };

	for (size_t i = 0; i < ARRAY_SIZE(signs); i++) {
		CLEANUP(close) int fd = open_inside(path, signs[i]);

		if (fd >= 0)
			return true;
	}
	return false;
}

int directory_open(const char *path, struct source **opened, struct error *error)
{
	CLEANUP(closedir) DIR *folder = opendir(path);
	CLEANUP(directory_free) struct source *source = NULL;
	struct directory *directory;

	if (!folder)
		return error_errno(error, -errno, "cannot open %s", path);
	directory = calloc(1, sizeof(*directory));
	if (!directory)
		return error_no_memory(error);
	source = &directory->source;
	source->ops = &directory_ops;
	source->name = strdup(path);
	directory->path = realpath(path, NULL);
	if (!directory->path)
		return error_errno(error, -errno, "cannot open %s", path);
	if (!source->name || list_streams(source, folder))
		return error_no_memory(error);
	*opened = TAKE(source);
	return 0;
}
