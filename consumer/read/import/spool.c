// SPDX-License-Identifier: MIT
#include "consumer/read/import/spool.h"

#include <sys/param.h>

#include "consumer/base/array.h"
#include "consumer/base/bisect.h"
#include "consumer/base/cleanup.h"
#include "consumer/base/map.h"
#include "consumer/base/read_at.h"
#include "consumer/base/scratch.h"
#include "consumer/read/import/frame.h"

/* Packets that follow each other both in their stream and in the file. */
struct extent {
	u64 in_stream;
	u64 in_file;
};

struct spooled_stream {
	struct rubato_packet_header opening;
	struct extent *extents;
	size_t count;
};

struct spooled_file {
	char *data;
	size_t size;
};

struct spool {
	struct source source;
	struct spooled_stream *streams; /* beside the source's */
	struct map files;
	char *what;
	int fd;
	u64 size;
};

static const struct extent *extent_at(const struct spooled_stream *stream, u64 offset)
{
	size_t low = (BISECT(stream->count, i, stream->extents[i].in_stream <= offset) ?: 1) - 1;

	return &stream->extents[low];
}

static ssize_t spool_read(struct source *source, const struct source_stream *file, u64 offset,
			  void *buffer, size_t size)
{
	struct spool *spool = (struct spool *)source;
	const struct spooled_stream *stream = &spool->streams[file - source->streams];
	u64 end = MIN(offset + size, file->size);
	u8 *to = buffer;

	if (offset < sizeof(stream->opening)) {
		size_t piece = MIN(end, sizeof(stream->opening)) - offset;

		to = mempcpy(to, (const u8 *)&stream->opening + offset, piece);
		offset += piece;
	}
	while (offset < end) {
		const struct extent *extent = extent_at(stream, offset);
		bool is_last = extent + 1 == stream->extents + stream->count;
		size_t piece = (is_last ? end : MIN(end, extent[1].in_stream)) - offset;

		if (read_at(spool->fd, to, piece, extent->in_file + offset - extent->in_stream) <
		    piece)
			return errno ? -errno : -EIO;
		to += piece;
		offset += piece;
	}
	return to - (u8 *)buffer;
}

static int spool_side_file(struct source *source, const char *path, size_t limit, char **data,
			   size_t *size)
{
	struct spool *spool = (struct spool *)source;
	const struct spooled_file *file = map_value(map_find(&spool->files, path, strlen(path)));
	char *copy;

	if (!file)
		return -ENOENT;
	if (file->size > limit)
		return -EFBIG;
	copy = malloc(file->size + 1);
	if (!copy)
		return -ENOMEM;
	*(char *)mempcpy(copy, file->data, file->size) = '\0';
	*data = copy;
	*size = file->size;
	return 0;
}

static int spool_side_names(struct source *source, int (*visit)(void *context, const char *path),
			    void *context)
{
	const struct map *files = &((struct spool *)source)->files;
	int ret = 0;

	for (u32 i = 0; !ret && i < files->count; i++)
		ret = visit(context, files->entries[i]->key);
	return ret;
}

static void spool_free(struct source *source)
{
	struct spool *spool = (struct spool *)source;
	struct spooled_file *file;

	map_for_each(file, &spool->files)
		free(file->data);
	map_release(&spool->files);
	for (size_t i = 0; i < source->stream_count; i++)
		free(spool->streams[i].extents);
	cleanup_close(&spool->fd);
	free(spool->streams);
	free(spool->what);
	free(source->streams);
	free(source->name);
	free(spool);
}

static const struct source_ops spool_ops = { spool_read, spool_side_file, spool_free,
					     spool_side_names };

int spool_new(const char *name, struct spool **made, struct error *error)
{
	struct spool *spool = malloc(sizeof(*spool));
	int ret;

	if (!spool)
		return error_no_memory(error);
	*spool = (struct spool){ { &spool_ops, strdup(name) },
				 .files.value_size = sizeof(struct spooled_file) };
	if (asprintf(&spool->what, "the events of %s", name) < 0)
		spool->what = NULL;
	ret = spool->source.name && spool->what ? scratch_open(spool->what, error) :
						  error_no_memory(error);
	spool->fd = ret;
	if (ret < 0) {
		spool_free(&spool->source);
		return ret;
	}
	*made = spool;
	return 0;
}

bool import_has_made(const struct source *source)
{
	return source->ops == &spool_ops;
}

struct source *spool_source(struct spool *spool)
{
	return &spool->source;
}

int spool_add_stream(struct spool *spool, enum rubato_channel channel, u32 cpu)
{
	struct source *source = &spool->source;
	size_t index = source->stream_count;

	if (array_grow(&source->streams, index, sizeof(*source->streams)) ||
	    array_grow(&spool->streams, index, sizeof(*spool->streams)))
		return -ENOMEM;
	source->streams[index] = (struct source_stream){ channel, cpu,
							 sizeof(struct rubato_packet_header) };
	spool->streams[index] = (struct spooled_stream){ 0 };
	return source->stream_count++;
}

static bool ends_file(const struct spool *spool, u32 index)
{
	const struct spooled_stream *stream = &spool->streams[index];
	const struct extent *last = stream->count ? &stream->extents[stream->count - 1] : NULL;

	return last &&
	       spool->size - last->in_file == spool->source.streams[index].size - last->in_stream;
}

int spool_append(struct spool *spool, u32 index, const struct rubato_packet_header *packet,
		 struct error *error)
{
	struct spooled_stream *stream = &spool->streams[index];
	u64 *stream_size = &spool->source.streams[index].size;
	u32 size = rubato_packet_size(packet);
	int ret = scratch_append(spool->fd, packet, size, spool->what, error);

	if (ret)
		return ret;
	if (!ends_file(spool, index)) {
		if (array_grow(&stream->extents, stream->count, sizeof(*stream->extents)))
			return error_no_memory(error);
		stream->extents[stream->count++] = (struct extent){ *stream_size, spool->size };
	}
	*stream_size += size;
	spool->size += size;
	return 0;
}

void spool_set_opening(struct spool *spool, u32 stream, const struct rubato_packet_header *edge)
{
	spool->streams[stream].opening = *edge;
}

int spool_put_file(struct spool *spool, const char *path, char *data, size_t size)
{
	struct spooled_file *file = map_value(map_add(&spool->files, path, strlen(path)));

	if (!file) {
		free(data);
		return -ENOMEM;
	}
	free(file->data);
	*file = (struct spooled_file){ data, size };
	return 0;
}
