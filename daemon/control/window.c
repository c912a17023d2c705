// SPDX-License-Identifier: MIT
#include "daemon/control/window.h"

#include <sys/param.h>

#include "daemon/control/client.h"

#define HEADER_SIZE sizeof(struct rubato_packet_header)
#define RINGS_MAX (RUBATO_CHANNELS * SCHEMA_CPUS_MAX)
#define MARGIN_NS 10000000 /* far more than an event's time can stray from its packet's */

/* One ring's packets, back to back. The first may be an empty one that holds earlier counts. */
struct shelf {
	u8 *bytes;
	size_t last; /* where the newest starts */
};

struct window {
	struct source source;
	struct shelf *shelves; /* beside source.streams */
	struct varlink link;
	json_object *files;
};

static ssize_t window_read(struct source *source, const struct source_stream *stream, u64 offset,
			   void *buffer, size_t size)
{
	const struct shelf *shelf = &((struct window *)source)->shelves[stream - source->streams];

	if (offset >= stream->size)
		return 0;
	size = MIN(size, stream->size - offset);
	memcpy(buffer, shelf->bytes + offset, size);
	return size;
}

static int window_side_file(struct source *source, const char *path, size_t limit, char **data,
			    size_t *size)
{
	const char *text = varlink_string(((struct window *)source)->files, path);

	if (!text)
		return -ENOENT;
	*size = strlen(text);
	if (*size > limit)
		return -EFBIG;
	*data = strdup(text);
	return *data ? 0 : -ENOMEM;
}

static void window_free(struct source *source)
{
	struct window *window = (struct window *)source;

	for (size_t i = 0; i < source->stream_count; i++)
		free(window->shelves[i].bytes);
	varlink_close(&window->link);
	json_object_put(window->files);
	free(window->shelves);
	free(source->streams);
	free(source->name);
	free(window);
}

DEFINE_CLEANUP(struct source *, window_free)

static struct rubato_packet_header *packet_at(const struct shelf *shelf, size_t offset)
{
	return (struct rubato_packet_header *)(shelf->bytes + offset);
}

static void make_opening(struct rubato_packet_header *packet)
{
	rubato_packet_set_size(packet, HEADER_SIZE);
	packet->flags = RUBATO_PACKET_OPENING;
	packet->events = 0;
	packet->begin = packet->end;
	packet->checksum = rubato_packet_checksum(packet);
}

static void drop_before(struct shelf *shelf, struct source_stream *stream, u64 time)
{
	size_t kept = 0, before = 0;

	while (kept < shelf->last && packet_at(shelf, kept)->end.boot_ns + MARGIN_NS < time) {
		before = kept;
		kept += rubato_packet_size(packet_at(shelf, kept));
	}
	if (!kept)
		return;
	memmove(shelf->bytes, packet_at(shelf, before), HEADER_SIZE);
	make_opening(packet_at(shelf, 0));
	memmove(shelf->bytes + HEADER_SIZE, shelf->bytes + kept, stream->size - kept);
	stream->size -= kept - HEADER_SIZE;
	shelf->last -= kept - HEADER_SIZE;
}

/* Reads the rest of the packet. It replaces a shorter copy of itself. */
static int shelve(struct window *window, size_t ring, const struct rubato_packet_header *header)
{
	struct source_stream *stream = &window->source.streams[ring];
	struct shelf *shelf = &window->shelves[ring];
	u32 size = rubato_packet_size(header);
	u8 *bytes;

	if (size < HEADER_SIZE || size > RUBATO_SUBBUF_MAX)
		return -EBADMSG;
	if (stream->size && size > HEADER_SIZE &&
	    packet_at(shelf, shelf->last)->sequence == header->sequence)
		stream->size = shelf->last;
	bytes = realloc(shelf->bytes, stream->size + size);
	if (!bytes)
		return -ENOMEM;
	*shelf = (struct shelf){ bytes, stream->size };
	*stream = (struct source_stream){ header->channel, header->cpu, stream->size + size };
	*packet_at(shelf, shelf->last) = *header;
	return varlink_read(&window->link, packet_at(shelf, shelf->last) + 1, size - HEADER_SIZE);
}

static int receive_ring(struct window *window, size_t ring, struct window_reach *reach)
{
	struct rubato_packet_header header;
	int ret;

	while (!(ret = varlink_read(&window->link, &header, HEADER_SIZE))) {
		if (header.channel >= RUBATO_CHANNELS || header.cpu >= SCHEMA_CPUS_MAX)
			return -EBADMSG;
		if (header.flags & RUBATO_PACKET_CLOSING)
			break;
		ret = shelve(window, ring, &header);
		if (ret)
			break;
	}
	if (ret)
		return ret;
	reach->final = !(header.flags & RUBATO_PACKET_PARTIAL);
	if (header.channel == RUBATO_CHANNEL_EVENTS && !reach->final)
		reach->time = MIN(reach->time, header.end.boot_ns);
	if (reach->final)
		return shelve(window, ring, &header);
	make_opening(&header);
	return window->source.streams[ring].size ? 0 : shelve(window, ring, &header);
}

static int receive_round(struct window *window, struct window_reach *reach, struct error *error)
{
	struct window_reach next = { UINT64_MAX };

	for (size_t ring = 0; ring < window->source.stream_count; ring++) {
		int ret = receive_ring(window, ring, &next);

		if (ret)
			return error_errno(error, ret, "cannot follow '%s'", window->source.name);
	}
	*reach = next;
	return 0;
}

static int subscribe(struct window *window, u64 since_ns, struct error *error)
{
	json_object *parameters = varlink_put_string(NULL, "name", window->source.name);
	CLIENT_REPLY(reply);
	int ret = client_upgrade("Follow", varlink_put_number(parameters, "since_ns", since_ns),
				 &reply, &window->link, error);
	u64 rings = varlink_number(reply.parameters, "rings");

	if (ret)
		return ret;
	if (!rings || rings > RINGS_MAX)
		return error_set(error, -EPROTO, "rubatod's answer names %llu rings", rings);
	window->files = json_object_get(varlink_get(reply.parameters, "files", json_type_object));
	window->source.streams = calloc(rings, sizeof(*window->source.streams));
	window->shelves = calloc(rings, sizeof(*window->shelves));
	if (!window->source.streams || !window->shelves)
		return error_no_memory(error);
	window->source.stream_count = rings;
	return 0;
}

int window_open(const char *name, u64 since_ns, struct rubato_trace **opened,
		struct window_reach *reach, struct error *error)
{
	static const struct source_ops ops = { window_read, window_side_file, window_free };
	CLEANUP(rubato_trace_close) struct rubato_trace *trace = calloc(1, sizeof(*trace));
	struct window *window = calloc(1, sizeof(*window));
	CLEANUP(window_free) struct source *source = (struct source *)window;
	int ret;

	if (window)
		*window = (struct window){ { &ops, strdup(name) }, .link.socket = -1 };
	if (!trace || !window || !source->name)
		return error_no_memory(error);
	ret = subscribe(window, since_ns, error) ?: receive_round(window, reach, error);
	ret = ret ?: trace_add_source(trace, TAKE(source), error);
	ret = ret ?: trace_finish(trace, error);
	if (ret)
		return ret;
	if (!reach->final)
		trace->end = MAX(trace->end, reach->time);
	*opened = TAKE(trace);
	return 0;
}

int window_advance(struct rubato_trace *trace, struct window_reach *reach, struct error *error)
{
	struct source *source = trace->sources[0];
	struct window *window = (struct window *)source;
	int ret;

	for (size_t i = 0; i < source->stream_count; i++)
		drop_before(&window->shelves[i], &source->streams[i], reach->time);
	ret = receive_round(window, reach, error);
	for (size_t i = 0; !ret && i < trace->stream_count; i++) {
		struct trace_stream *stream = trace->streams[i];
		size_t ring = 0;

		while (ring + 1 < source->stream_count &&
		       (source->streams[ring].cpu != stream->cpu ||
			source->streams[ring].channel != stream->channel))
			ring++;
		stream->count = 0;
		if (index_scan(trace, stream, 0, ring) < 0)
			return error_no_memory(error);
		index_finish(stream);
	}
	return ret;
}
