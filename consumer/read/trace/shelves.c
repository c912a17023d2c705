// SPDX-License-Identifier: MIT
#include "consumer/read/trace/shelves.h"

#include <sys/param.h>

#include "consumer/base/array.h"
#include "consumer/base/map.h"
#include "consumer/format/edge.h"
#include "consumer/format/log/pieces.h"

#define HEADER_SIZE sizeof(struct rubato_packet_header)
#define MARGIN_NS 10000000 /* far more than an event's time can stray from its packet's */

/* A side file, or one ring's packets back to back. */
struct shelf {
	u8 *bytes;
	size_t size;
	size_t last; /* where the newest packet starts */
};

struct shelves {
	struct source source;
	struct map rings; /* by channel and CPU, and numbered as source.streams */
	struct map files; /* by path */
	unsigned int users;
};

static ssize_t read_ring(struct source *source, const struct source_stream *stream, u64 offset,
			 void *buffer, size_t size)
{
	const struct map *rings = &((struct shelves *)source)->rings;
	const struct shelf *shelf = map_value(rings->entries[stream - source->streams]);

	if (offset >= shelf->size)
		return 0;
	size = MIN(size, shelf->size - offset);
	memcpy(buffer, shelf->bytes + offset, size);
	return size;
}

static int read_file(struct source *source, const char *path, size_t limit, char **data,
		     size_t *size)
{
	const struct map *files = &((struct shelves *)source)->files;
	const struct shelf *file = map_value(map_find(files, path, strlen(path)));

	if (!file)
		return -ENOENT;
	if (file->size > limit)
		return -EFBIG;
	*data = calloc(1, file->size + 1);
	if (!*data)
		return -ENOMEM;
	memcpy(*data, file->bytes, file->size);
	*size = file->size;
	return 0;
}

static int visit_files(struct source *source, int (*visit)(void *context, const char *path),
		       void *context)
{
	const struct map *files = &((struct shelves *)source)->files;
	int ret = 0;

	for (size_t i = 0; !ret && i < files->count; i++)
		ret = visit(context, files->entries[i]->key);
	return ret;
}

static void release_source(struct source *source)
{
	shelves_release((struct shelves *)source);
}

struct shelves *shelves_new(const char *name)
{
	static const struct source_ops ops = { .read = read_ring,
					       .side_file = read_file,
					       .free = release_source,
					       .side_names = visit_files };
	struct shelves *shelves = malloc(sizeof(*shelves) + strlen(name) + 1);

	if (!shelves)
		return NULL;
	*shelves = (struct shelves){
		.source = { .ops = &ops, .name = strcpy((char *)(shelves + 1), name) },
		.rings.value_size = sizeof(struct shelf),
		.files.value_size = sizeof(struct shelf),
		.users = 1,
	};
	return shelves;
}

static void clear(struct map *map)
{
	struct shelf *shelf;

	map_for_each(shelf, map)
		free(shelf->bytes);
	map_release(map);
}

void shelves_release(struct shelves *shelves)
{
	if (!shelves || --shelves->users)
		return;
	clear(&shelves->rings);
	clear(&shelves->files);
	free(shelves->source.streams);
	free(shelves);
}

static int resize(struct shelf *shelf, size_t size)
{
	u8 *bytes = realloc(shelf->bytes, MAX(size, 1));

	if (!bytes)
		return -ENOMEM;
	shelf->bytes = bytes;
	shelf->size = size;
	return 0;
}

int shelves_put_file(struct shelves *shelves, const char *path, const void *data, size_t size)
{
	struct shelf *file = map_value(map_add(&shelves->files, path, strlen(path)));

	if (!file || resize(file, size))
		return -ENOMEM;
	memcpy(file->bytes, data, size);
	return 0;
}

static struct rubato_packet_header *packet_at(const struct shelf *shelf, size_t offset)
{
	return (struct rubato_packet_header *)(shelf->bytes + offset);
}

static struct shelf *find_ring(struct shelves *shelves, const struct rubato_packet_header *header)
{
	return map_value(map_find(&shelves->rings, MAP_KEY(header->channel, header->cpu)));
}

static struct shelf *add_ring(struct shelves *shelves, const struct rubato_packet_header *header)
{
	struct source *source = &shelves->source;
	struct map_entry *ring;

	if (array_grow(&source->streams, source->stream_count, sizeof(*source->streams)))
		return NULL;
	ring = map_add(&shelves->rings, MAP_KEY(header->channel, header->cpu));
	if (ring)
		source->streams[source->stream_count++] = (struct source_stream){ header->channel,
										  header->cpu };
	return map_value(ring);
}

static void state_size(struct shelves *shelves, const struct shelf *ring)
{
	shelves->source.streams[map_entry_of(ring)->number].size = ring->size;
}

int shelves_put_packet(struct shelves *shelves, const struct rubato_packet_header *header,
		       void **records)
{
	u32 size = rubato_packet_size(header);
	struct shelf *ring;
	size_t offset;

	if (size < HEADER_SIZE || size > RUBATO_SUBBUF_MAX || header->channel >= STREAM_CHANNELS ||
	    header->cpu >= SCHEMA_CPUS_MAX)
		return -EBADMSG;
	ring = find_ring(shelves, header) ?: add_ring(shelves, header);
	if (!ring)
		return -ENOMEM;
	offset = ring->size;
	if (offset && size > HEADER_SIZE &&
	    packet_at(ring, ring->last)->sequence == header->sequence)
		offset = ring->last;
	if (resize(ring, offset + size))
		return -ENOMEM;
	state_size(shelves, ring);
	ring->last = offset;
	*packet_at(ring, offset) = *header;
	*records = packet_at(ring, offset) + 1;
	return 0;
}

static struct rubato_packet_header opening_after(const struct rubato_packet_header *packet)
{
	struct rubato_packet_header opening = edge_after(packet);

	opening.flags = RUBATO_PACKET_OPENING;
	opening.checksum = rubato_packet_checksum(&opening);
	return opening;
}

int shelves_begin_ring(struct shelves *shelves, const struct rubato_packet_header *header)
{
	const struct rubato_packet_header opening = opening_after(header);
	void *records;

	return find_ring(shelves, header) ? 0 : shelves_put_packet(shelves, &opening, &records);
}

static void drop_before(struct shelf *ring, u64 time)
{
	size_t kept = 0, before = 0;

	while (kept < ring->last && packet_at(ring, kept)->end.boot_ns + MARGIN_NS < time) {
		before = kept;
		kept += rubato_packet_size(packet_at(ring, kept));
	}
	if (!kept)
		return;
	*packet_at(ring, 0) = opening_after(packet_at(ring, before));
	memmove(ring->bytes + HEADER_SIZE, ring->bytes + kept, ring->size - kept);
	ring->size -= kept - HEADER_SIZE;
	ring->last -= kept - HEADER_SIZE;
}

static void drop_pieces_before(struct map *files, u64 time)
{
	struct piece_name name;
	struct shelf *file;

	map_for_each_back(file, files) {
		if (!piece_name_parse(map_entry_of(file)->key, &name) ||
		    piece_latest_ns(file->bytes, file->size) + MARGIN_NS >= time)
			continue;
		free(file->bytes);
		map_remove(files, map_entry_of(file));
	}
}

void shelves_drop_before(struct shelves *shelves, u64 time)
{
	struct shelf *ring;

	drop_pieces_before(&shelves->files, time);
	map_for_each(ring, &shelves->rings) {
		drop_before(ring, time);
		state_size(shelves, ring);
	}
}

int shelves_add_to(struct shelves *shelves, struct rubato_trace *trace, struct error *error)
{
	shelves->users++;
	return trace_add_source(trace, &shelves->source, error);
}

int shelves_open(struct shelves *shelves, struct rubato_trace **opened, struct error *error)
{
	CLEANUP(rubato_trace_close) struct rubato_trace *trace = calloc(1, sizeof(*trace));

	if (!trace)
		return error_no_memory(error);
	if (shelves_add_to(shelves, trace, error) || trace_finish(trace, error))
		return error_code(error);
	*opened = TAKE(trace);
	return 0;
}

struct shelves *shelves_of(const struct rubato_trace *trace)
{
	return (struct shelves *)trace->sources[0];
}

size_t shelves_size(const struct shelves *shelves)
{
	const struct shelf *ring;
	size_t size = 0;

	map_for_each(ring, &shelves->rings)
		size += ring->size;
	return size;
}

struct sink_file *shelves_files(const struct shelves *shelves)
{
	struct sink_file *files = calloc(shelves->files.count + 1, sizeof(*files)), *next = files;
	const struct shelf *file;

	if (!files)
		return NULL;
	map_for_each(file, &shelves->files)
		*next++ = (struct sink_file){ map_entry_of(file)->key, (char *)file->bytes,
					      file->size };
	return files;
}

static int append(struct sink *sink, struct sink_stream *stream,
		  const struct rubato_packet_header *header, struct error *error)
{
	const struct iovec packet = { (void *)header, rubato_packet_size(header) };

	if (sink->ops->append(sink, stream, &packet, 1, error) < 0)
		return error_code(error);
	stream->offset += packet.iov_len;
	sink->bytes += packet.iov_len;
	return 0;
}

static int write_ring(const struct shelf *ring, struct sink *sink, struct error *error)
{
	const struct rubato_packet_header *last = packet_at(ring, ring->last);
	struct sink_stream stream = { last->channel, last->cpu, .handle = -1 };
	struct rubato_packet_header closing = edge_after(last);
	int ret = sink->ops->open ? sink->ops->open(sink, &stream, error) : 0;

	while (!ret && stream.offset < ring->size)
		ret = append(sink, &stream, packet_at(ring, stream.offset), error);
	if (ret || last->flags & RUBATO_PACKET_CLOSING)
		return ret;
	closing.flags = RUBATO_PACKET_CLOSING;
	closing.checksum = rubato_packet_checksum(&closing);
	return append(sink, &stream, &closing, error);
}

int shelves_write(const struct shelves *shelves, struct sink *sink, struct error *error)
{
	const struct shelf *ring;

	map_for_each(ring, &shelves->rings)
		if (ring->size && write_ring(ring, sink, error))
			return error_code(error);
	return 0;
}
