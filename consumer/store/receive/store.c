// SPDX-License-Identifier: MIT
#include "consumer/store/receive/store.h"

#include <sys/param.h>

#include "consumer/base/clock.h"
#include "consumer/base/map.h"
#include "consumer/format/writer.h"
#include "consumer/read/trace/trace.h"

struct place {
	struct rubato_packet_header
		edge; /* after all that has been dealt with; no magic if unknown */
	u16 opening_flags; /* for the next chunk */
	bool unended; /* the sender has yet to close the stream */
	struct writer writer; /* has no sink unless the stream is open in the chunk */
};

struct store {
	struct output_config config;
	struct output *output;
	u8 uuid[RUBATO_UUID_SIZE];
	bool snapshot;
	struct map places; /* by channel and CPU */
	struct sink *chunk;
};

static struct place *place_of(struct store *store, const struct rubato_packet_header *packet)
{
	u32 slot = packet->cpu * STREAM_CHANNELS + packet->channel;

	return map_value(map_add(&store->places, &slot, sizeof(slot)));
}

static struct place *place_at(const struct store *store, u32 index)
{
	return map_value(store->places.entries[index]);
}

static void forget_places(struct store *store)
{
	map_release(&store->places);
	store->places = (struct map){ sizeof(struct place) };
}

/* `if_unended` is a further flag for the closing packets of streams that the sender has not closed. */
static int close_chunk(struct store *store, u16 if_unended, bool for_good, struct error *error)
{
	int ret = 0, finished;

	if (!store->chunk)
		return 0;
	for (u32 i = 0; i < store->places.count; i++) {
		struct place *place = place_at(store, i);
		u16 flags = RUBATO_PACKET_CLOSING | (place->unended ? if_unended : 0);

		if (place->writer.sink && place->writer.stream.offset && !ret)
			ret = writer_put_edge(&place->writer, &place->edge, flags, error);
		if (ret && !for_good)
			return ret;
		place->writer.sink = NULL;
	}
	finished = output_finish(store->output, TAKE(store->chunk), ret ? NULL : error);
	if (ret)
		return ret;
	return finished;
}

int store_close(struct store *store, bool for_good, struct error *error)
{
	int ret = close_chunk(store, RUBATO_PACKET_PARTIAL, for_good, error);

	/* Once is enough to say so. */
	for (u32 i = 0; !store->chunk && i < store->places.count; i++)
		place_at(store, i)->unended = false;
	return ret;
}

/* Takes the place from a stream's last packet. With a chunk, it reopens one that was not closed. */
static int adopt_stream(struct store *store, const struct rubato_trace *trace,
			const struct trace_stream *stream, struct error *error)
{
	const struct packet_entry *last = &stream->packets[stream->count - 1];
	struct rubato_packet_header header;
	struct place *place;

	if (trace_read_packet(trace, last, &header, sizeof(header)))
		return 0;
	place = place_of(store, &header);
	if (!place)
		return error_no_memory(error);
	memcpy(store->uuid, header.uuid, sizeof(store->uuid));
	place->edge = edge_after(&header);
	if (!store->chunk || header.flags & RUBATO_PACKET_CLOSING)
		return 0;
	place->unended = true;
	writer_init(&place->writer, store->chunk, header.channel, header.cpu);
	return writer_resume(&place->writer, last->offset + last->size, error);
}

static bool has_records(const struct rubato_trace *trace)
{
	for (size_t i = 0; i < trace->stream_count; i++)
		if (trace->streams[i]->counts.packets)
			return true;
	return false;
}

/* Returns 1 if the chunk tells the place. One that does not is left to output_claim(). */
static int adopt_chunk(struct store *store, const struct series_entry *entry, struct error *error)
{
	CLEANUP(rubato_trace_close) struct rubato_trace *trace = NULL;
	char path[PATH_MAX];
	int ret = 0;

	snprintf(path, sizeof(path), "%s/%s", store->config.path, entry->name);
	if (trace_open((const char *[]){ path }, 1, &trace, &(struct error){ 0 }) ||
	    (!entry->finished && !has_records(trace)))
		return 0;
	if (!entry->finished)
		ret = output_resume(store->output, entry->number, NULL, &store->chunk, error);
	for (size_t i = 0; !ret && i < trace->stream_count; i++)
		if (trace->streams[i]->count)
			ret = adopt_stream(store, trace, trace->streams[i], error);
	if (ret)
		return ret;
	ret = store_close(store, true, error);
	if (ret)
		return ret;
	return 1;
}

/* Only the newest chunk can be open, since one is finished before the next begins. */
static int adopt(struct store *store, struct error *error)
{
	CLEANUP(series_list) struct series_list list = { 0 };
	int ret = output_list(store->output, &list, error);

	for (size_t i = list.count; !ret && i--;)
		ret = adopt_chunk(store, &list.entries[i], error);
	return ret < 0 ? ret : output_claim(store->output, error);
}

int store_new(const struct output_config *config, struct store **out, struct error *error)
{
	struct store *store = calloc(1, sizeof(*store));
	int ret = 0;

	if (!store)
		return error_no_memory(error);
	store->config = *config;
	store->config.series = store->config.continues = true;
	store->places.value_size = sizeof(struct place);
	if (config->path)
		ret = output_new(&store->config, &store->output, error);
	if (store->output)
		ret = adopt(store, error);
	if (ret)
		store_free(store);
	else
		*out = store;
	return ret;
}

void store_free(struct store *store)
{
	if (!store)
		return;
	output_free(store->output);
	map_release(&store->places);
	free(store);
}

int store_begin(struct store *store, const struct schema_description *trace, struct error *error)
{
	bool snapshot = trace->mode == RUBATO_MODE_OVERWRITE;
	int ret;

	if (!snapshot && !memcmp(store->uuid, trace->uuid, sizeof(store->uuid)))
		return 0;
	ret = store_close(store, false, error);
	if (ret)
		return ret;
	forget_places(store);
	memcpy(store->uuid, trace->uuid, sizeof(store->uuid));
	store->snapshot = snapshot;
	return 0;
}

int store_put(struct store *store, const struct sink_file *file, struct error *error)
{
	return store->chunk ? store->chunk->ops->put(store->chunk, file, error) : 0;
}

static int open_stream(struct store *store, struct place *place, struct error *error)
{
	int ret;

	if (place->writer.sink && place->writer.stream.offset)
		return 0;
	if (!place->writer.sink)
		writer_init(&place->writer, store->chunk, place->edge.channel, place->edge.cpu);
	ret = writer_begin(&place->writer, &place->edge, place->opening_flags, error);
	if (!ret)
		place->opening_flags = 0;
	return ret;
}

/* Every stream is opened before any has records, so a chunk with records tells the whole place. */
static int open_chunk(struct store *store, const struct sink_file *files, struct error *error)
{
	int ret = 0;

	if (!store->output)
		return 0;
	if (!store->chunk)
		ret = output_begin(store->output, store->snapshot ? SERIES_SNAPSHOT : SERIES_CHUNK,
				   files, &store->chunk, error);
	for (u32 i = 0; !ret && i < store->places.count; i++)
		ret = open_stream(store, place_at(store, i), error);
	return ret;
}

int store_await_end(struct store *store, const struct sink_file *files, struct error *error)
{
	for (u32 i = 0; i < store->places.count; i++)
		if (place_at(store, i)->unended)
			return open_chunk(store, files, error);
	return 0;
}

static bool is_beyond(const struct rubato_packet_header *packet,
		      const struct rubato_packet_header *edge)
{
	if (packet->sequence != edge->sequence)
		return packet->sequence > edge->sequence;
	return packet->flags & RUBATO_PACKET_CLOSING &&
	       (packet->end.counter > edge->end.counter || packet->lost > edge->lost);
}

static int store_records(struct writer *writer, const struct rubato_packet_header *packet,
			 struct error *error)
{
	int ret = writer_check(writer, error);

	if (ret)
		return ret;
	return writer_put(writer, packet, error);
}

int store_packet(struct store *store, const struct rubato_packet_header *packet,
		 const struct sink_file *files, struct error *error)
{
	bool empty = rubato_packet_size(packet) == sizeof(*packet), first;
	struct place *place = place_of(store, packet);
	int ret;

	if (!place)
		return error_no_memory(error);
	first = !place->edge.magic;
	if (first) {
		place->unended = true;
		place->edge = empty ? *packet : edge_before(packet);
		place->opening_flags = packet->flags & RUBATO_PACKET_OVERWRITTEN;
	}
	if (packet->flags & RUBATO_PACKET_OPENING)
		return first;
	if (packet->flags & RUBATO_PACKET_CLOSING)
		place->unended = false;
	if (!is_beyond(packet, &place->edge) && !first)
		return 0;
	ret = open_chunk(store, files, error);
	if (!ret && !empty && store->chunk)
		ret = store_records(&place->writer, packet, error);
	if (ret)
		return ret;
	place->edge = edge_after(packet);
	place->unended |= !empty;
	return 1;
}

int store_tend(struct store *store, u64 *wait_ns, struct error *error)
{
	u64 now, next;
	int ret = 0;

	*wait_ns = CLOCK_NEVER;
	if (store->chunk && output_wants_rotation(store->output, store->chunk))
		ret = close_chunk(store, 0, false, error);
	if (ret || !store->output)
		return ret;
	output_tend(store->output);
	next = output_due_at(store->output);
	now = clock_ns(CLOCK_BOOTTIME);
	if (next != CLOCK_NEVER)
		*wait_ns = MAX(next, now) - now;
	return 0;
}

struct retention_toll store_end(struct store *store)
{
	if (!store->output)
		return (struct retention_toll){ 0 };
	output_conclude(store->output);
	output_tend(store->output);
	return output_toll(store->output);
}

void store_mend(struct store *store, int code)
{
	if (code != -ENOSPC && code != -EDQUOT)
		store_close(store, true, NULL);
	if (store->output)
		output_tidy(store->output);
}
