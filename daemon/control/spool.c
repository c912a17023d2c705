// SPDX-License-Identifier: MIT
#include "daemon/control/spool.h"

#include <sys/mman.h>

static int spool_put(struct sink *sink, const struct sink_file *file, struct error *error)
{
	json_object *text = json_object_new_string_len(file->data, file->size);

	if (!text)
		return error_no_memory(error);
	varlink_put(((struct spool *)sink)->files, file->name, text);
	return 0;
}

static int spool_append(struct sink *sink, const struct sink_stream *stream,
			const struct iovec *packets, int count, struct error *error)
{
	ssize_t done = write(((struct spool *)sink)->packets, packets->iov_base, packets->iov_len);

	if (done != packets->iov_len)
		return error_errno(error, done < 0 ? -errno : -ENOMEM, "cannot hold the snapshot");
	return 1;
}

int spool_init(struct spool *spool, struct error *error)
{
	static const struct sink_ops ops = { .put = spool_put, .append = spool_append };

	spool->sink.ops = &ops;
	spool->sink.path = "memory";
	spool->files = json_object_new_object();
	spool->packets = memfd_create("rubato-snapshot", MFD_CLOEXEC);
	if (!spool->files || spool->packets < 0)
		return error_errno(error, -errno, "cannot hold the snapshot");
	return 0;
}

void cleanup_spool(struct spool *spool)
{
	json_object_put(spool->files);
	cleanup_close(&spool->packets);
}

struct sink_file *spool_files(json_object *files)
{
	struct sink_file *list = calloc(files ? json_object_object_length(files) + 1 : 1,
					sizeof(*list));
	struct json_object_iter file;
	size_t count = 0;

	if (list && files)
		json_object_object_foreachC(files, file)
			list[count++] =
				(struct sink_file){ file.key,
						    (char *)json_object_get_string(file.val),
						    json_object_get_string_len(file.val) };
	return list;
}

struct streams {
	struct sink_stream *items;
	size_t count;
};

static struct sink_stream *stream_of(const struct rubato_packet_header *packet,
				     struct streams *streams, struct sink *sink,
				     struct error *error)
{
	struct sink_stream *stream;

	for (size_t i = 0; i < streams->count; i++)
		if (streams->items[i].channel == packet->channel &&
		    streams->items[i].cpu == packet->cpu)
			return &streams->items[i];
	stream = reallocarray(streams->items, streams->count + 1, sizeof(*stream));
	if (!stream) {
		error_describe(error, -ENOMEM, "out of memory");
		return NULL;
	}
	streams->items = stream;
	stream += streams->count++;
	*stream = (struct sink_stream){ packet->channel, packet->cpu, .handle = -1 };
	return sink->ops->open && sink->ops->open(sink, stream, error) ? NULL : stream;
}

static int replay(const u8 *at, const u8 *end, struct streams *streams, struct sink *sink,
		  struct error *error)
{
	while (at < end) {
		const struct rubato_packet_header *header = (const void *)at;
		struct iovec packet = { (void *)at };
		struct sink_stream *stream;

		if (end - at >= sizeof(*header) && header->channel < STREAM_CHANNELS)
			packet.iov_len = rubato_packet_size(header);
		if (packet.iov_len < sizeof(*header) || packet.iov_len > end - at)
			return error_set(error, -EBADMSG, "the daemon sent a damaged snapshot");
		stream = stream_of(header, streams, sink, error);
		if (!stream || sink->ops->append(sink, stream, &packet, 1, error) < 0)
			return error_code(error);
		stream->offset += packet.iov_len;
		sink->bytes += packet.iov_len;
		at += packet.iov_len;
	}
	return 0;
}

int spool_replay(int packets, struct sink *sink, struct error *error)
{
	off_t size = lseek(packets, 0, SEEK_END);
	u8 *bytes = size > 0 ? mmap(NULL, size, PROT_READ, MAP_SHARED, packets, 0) : MAP_FAILED;
	struct streams streams = { 0 };
	int ret;

	if (bytes == MAP_FAILED)
		return error_errno(error, -errno, "cannot read the snapshot that the daemon sent");
	ret = replay(bytes, bytes + size, &streams, sink, error);
	free(streams.items);
	munmap(bytes, size);
	return ret;
}
