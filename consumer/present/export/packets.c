// SPDX-License-Identifier: MIT
#include "consumer/present/export/packets.h"

#include <sys/param.h>

#include "consumer/format/writer.h"
#include "consumer/present/export/sieve.h"

#define WINDOW (1 << 20)

struct track {
	const struct trace_stream *stream; /* NULL if the trace lacks it */
	struct writer writer; /* has no sink if there is no such ring */
	size_t first; /* the entries that are wanted */
	size_t next;
	size_t end;
	bool sifted; /* its counts are then those of the copy, and not the ring's */
	u64 written;
	u64 lost;
	u8 *marks; /* of the next packet's selected events */
};

struct copy {
	struct export_job *job;
	const struct recording *recording;
	bool selects;
	struct track *tracks; /* as the recording's streams */
	size_t count;
	struct late_paths paths;
};

static void cleanup_copy(struct copy *copy)
{
	for (size_t i = 0; copy->tracks && i < copy->count; i++)
		free(copy->tracks[i].marks);
	free(copy->tracks);
	late_paths_clear(&copy->paths);
}

DEFINE_CLEANUP(struct packet_cursor *, packet_release)

static int read_entry(const struct copy *copy, const struct packet_entry *entry, void *buffer,
		      size_t size, struct error *error)
{
	int ret = trace_read_packet(copy->job->trace, entry, buffer, size);

	return ret ? error_errno(error, ret, "cannot read %s",
				 copy->job->trace->sources[entry->source]->name) :
		     0;
}

static int put_edge(struct track *track, struct rubato_packet_header edge, u16 flags,
		    struct error *error)
{
	if (track->sifted) {
		edge.written = track->written;
		edge.lost = track->lost;
	}
	if (!track->writer.stream.offset)
		return writer_begin(&track->writer, &edge, flags, error);
	return writer_put_edge(&track->writer, &edge, flags, error);
}

/* The edge before the first packet that is wanted, or after the last. */
static int find_edge(const struct copy *copy, const struct track *track, bool last,
		     struct rubato_packet_header *edge, struct error *error)
{
	const struct schema_description *about = schema_description(copy->recording->schema);
	int ret;

	if (!track->stream || track->first == track->end) {
		*edge = edge_at_start(about, track->writer.stream.channel,
				      track->writer.stream.cpu);
		return 0;
	}
	ret = read_entry(copy, &track->stream->packets[last ? track->end - 1 : track->first], edge,
			 sizeof(*edge), error);
	if (ret || rubato_packet_size(edge) == sizeof(*edge))
		return ret;
	*edge = last ? edge_after(edge) : edge_before(edge);
	if (!edge->sequence)
		edge->lost = 0;
	return 0;
}

static void choose_entries(const struct copy *copy, struct track *track)
{
	const struct rubato_selection *selection = copy->job->selection;
	const struct trace_stream *stream = track->stream;

	track->end = stream->count;
	track->sifted = copy->selects && channel_has_events(stream->channel);
	if (!track->sifted)
		return;
	if (selection->cpus.count && !cpu_list_has(&selection->cpus, stream->cpu))
		track->end = 0;
	while (track->end && selection->has_until &&
	       stream->packets[track->end - 1].time > selection->until)
		track->end--;
	while (track->first < track->end &&
	       stream->packets[track->first].end_time < selection->since)
		track->first++;
	track->next = track->first;
}

static int open_track(struct copy *copy, size_t slot, struct sink *sink, struct error *error)
{
	struct track *track = &copy->tracks[slot];
	struct rubato_packet_header edge;
	int ret;

	writer_init(&track->writer, sink, slot % STREAM_CHANNELS, slot / STREAM_CHANNELS);
	if (track->stream)
		choose_entries(copy, track);
	ret = find_edge(copy, track, false, &edge, error);
	if (ret)
		return ret;
	if (track->stream && track->first < track->end)
		track->written = track->sifted ? track->stream->packets[track->first].written :
						 edge.written;
	return put_edge(track, edge,
			RUBATO_PACKET_OPENING | (edge.flags & RUBATO_PACKET_OVERWRITTEN), error);
}

static void report(struct export_job *job, const char *damage)
{
	job->damaged++;
	job->on_damage(job, damage);
}

/* With a selection, the reader has counted and reported it. */
static void drop_unsound(struct copy *copy, struct track *track, const struct packet_entry *entry,
			 const char *fault)
{
	const struct trace_stream *stream = track->stream;
	struct error text;

	track->lost += entry->events;
	if (track->sifted)
		return;
	error_describe(&text, -EBADMSG, "%s/%s_%u: skipped bytes %llu to %llu: %s",
		       copy->job->trace->sources[entry->source]->name,
		       source_channel_names[stream->channel], stream->cpu, entry->offset,
		       entry->offset + entry->size, fault);
	report(copy->job, text.cause);
	if (channel_has_events(stream->channel)) {
		copy->job->events -= entry->events;
		copy->job->lost += entry->events;
		copy->job->missing += entry->events;
	}
}

static int copy_records(struct copy *copy, struct track *track, const struct packet_entry *entry,
			struct error *error)
{
	struct packet_cursor cursor = { copy->job->trace, track->stream, WINDOW };
	CLEANUP(packet_release) struct packet_cursor *loaded = &cursor;
	CLEANUP(free) struct rubato_packet_header *packet = NULL;
	CLEANUP(free) u8 *marks = TAKE(track->marks);
	int ret = packet_load(loaded, entry, NULL);

	if (ret == -EBADMSG) {
		drop_unsound(copy, track, entry, cursor.fault);
		return 0;
	}
	packet = malloc(track->sifted ? SIEVE_ROOM(entry->size) : entry->size);
	if (ret || !packet)
		return error_no_memory(error);
	if (track->sifted) {
		ret = sieve_packet(loaded, marks, &copy->paths, packet);
		if (ret <= 0)
			return ret ? error_errno(error, ret, "cannot rewrite a packet") : 0;
		packet->written = track->written += packet->events;
		packet->lost = track->lost;
		packet->checksum = rubato_packet_checksum(packet);
	} else if (read_entry(copy, entry, packet, entry->size, error)) {
		return error_code(error);
	}
	return writer_put(&track->writer, packet, error);
}

static void count(struct export_job *job, struct track *track, const struct packet_entry *entry,
		  const struct rubato_packet_header *header)
{
	u64 before = header->written - header->events;

	job->events += entry->events;
	job->lost += entry->lost;
	if (before > track->written && !(header->flags & RUBATO_PACKET_OVERWRITTEN))
		job->missing += before - track->written;
	track->written = MAX(track->written, header->written);
}

/* Of the edges between chunks, only those that tell of overwritten events mean anything. */
static int copy_next(struct copy *copy, struct track *track, struct error *error)
{
	bool is_first = track->next == track->first;
	const struct packet_entry *entry = &track->stream->packets[track->next++];
	struct rubato_packet_header header;

	if (read_entry(copy, entry, &header, sizeof(header), error))
		return error_code(error);
	track->lost += entry->lost;
	if (!track->sifted && channel_has_events(track->stream->channel))
		count(copy->job, track, entry, &header);
	if (!packet_is_empty(entry))
		return copy_records(copy, track, entry, error);
	if (is_first || !entry->written)
		return 0;
	track->written += track->sifted ? entry->written : 0;
	return put_edge(track, header, header.flags, error);
}

static int mark(struct copy *copy, const struct rubato_item *item, struct error *error)
{
	const struct trace_stream *stream = item->stream;
	struct track *track = &copy->tracks[stream->cpu * STREAM_CHANNELS + stream->channel];
	const struct packet_entry *entry;

	while (track->next < track->end && stream->packets[track->next].sequence < item->sequence)
		if (copy_next(copy, track, error))
			return error_code(error);
	sieve_want_paths(item, &copy->paths);
	entry = &stream->packets[track->next];
	if (track->next == track->end || entry->sequence != item->sequence ||
	    item->position > entry->events || item->type->class->id < RUBATO_ID_FIRST_EVENT)
		return 0;
	track->marks = track->marks ?: calloc(entry->events / NBBY + 1, 1);
	if (!track->marks)
		return error_no_memory(error);
	setbit(track->marks, item->position - 1);
	return 0;
}

static int sift(struct copy *copy, struct error *error)
{
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	const struct rubato_item *item;
	int ret;

	if (rubato_reader_new(copy->job->trace, copy->job->selection, &reader))
		return error_no_memory(error);
	while ((ret = export_next(copy->job, reader, &item, error)) > 0)
		if (item->kind == RUBATO_ITEM_EVENT && item->stream &&
		    channel_has_events(item->stream->channel) && mark(copy, item, error))
			return error_code(error);
	return ret;
}

struct turn {
	u64 time;
	size_t slot;
};

static int by_time(const void *left, const void *right)
{
	const struct turn *a = left, *b = right;

	if (a->time != b->time)
		return a->time < b->time ? -1 : 1;
	return (a->slot > b->slot) - (a->slot < b->slot);
}

/* In the order of time, so that a copy which is cut short still has all CPUs. */
static int copy_rest(struct copy *copy, struct error *error)
{
	CLEANUP(free) struct turn *turns = NULL;
	size_t count = 0;
	int ret = 0;

	for (size_t slot = 0; slot < copy->count; slot++)
		count += copy->tracks[slot].end - copy->tracks[slot].next;
	turns = calloc(count + 1, sizeof(*turns));
	if (!turns)
		return error_no_memory(error);
	for (size_t slot = 0, at = 0; slot < copy->count; slot++) {
		const struct track *track = &copy->tracks[slot];

		for (size_t i = track->next; i < track->end; i++)
			turns[at++] = (struct turn){ track->stream->packets[i].time, slot };
	}
	qsort(turns, count, sizeof(*turns), by_time);
	for (size_t i = 0; !ret && i < count; i++)
		ret = copy_next(copy, &copy->tracks[turns[i].slot], error);
	return ret;
}

static int open_tracks(struct copy *copy, struct sink *sink, struct error *error)
{
	const struct schema_description *about = schema_description(copy->recording->schema);
	int ret = 0;

	copy->count = copy->recording->stream_slots;
	for (u32 i = 0; i < about->cpu_count; i++)
		copy->count = MAX(copy->count, (size_t)about->cpus[i] * STREAM_CHANNELS + 1);
	copy->tracks = calloc(copy->count + 1, sizeof(*copy->tracks));
	if (!copy->tracks)
		return error_no_memory(error);
	for (size_t slot = 0; !ret && slot < copy->recording->stream_slots; slot++) {
		copy->tracks[slot].stream = copy->recording->streams[slot];
		ret = copy->tracks[slot].stream ? open_track(copy, slot, sink, error) : 0;
	}
	for (u32 i = 0; !ret && i < about->cpu_count; i++) {
		size_t slot = (size_t)about->cpus[i] * STREAM_CHANNELS;

		ret = copy->tracks[slot].writer.sink ? 0 : open_track(copy, slot, sink, error);
	}
	return ret;
}

static bool selects(const struct rubato_selection *selection)
{
	return selection && (selection->events.count || selection->comm_count ||
			     selection->pid_count || selection->cgroup_count || selection->where ||
			     selection->cpus.count || selection->since || selection->has_until);
}

int export_packets(struct export_job *job, struct sink *sink, struct error *error)
{
	CLEANUP(copy) struct copy copy = { job, *job->trace->recordings, selects(job->selection) };
	int ret = open_tracks(&copy, sink, error);

	for (size_t i = 0; !copy.selects && i < job->trace->damage_count; i++)
		report(job, job->trace->damage[i]);
	if (!copy.selects) {
		job->events += job->trace->log_counts.events;
		job->lost += job->trace->log_counts.lost;
	}
	if (!ret && copy.selects)
		ret = sift(&copy, error);
	if (!ret)
		ret = copy_rest(&copy, error);
	for (struct track *track = copy.tracks; !ret && track < copy.tracks + copy.count; track++) {
		struct rubato_packet_header edge;

		if (!track->writer.sink)
			continue;
		ret = find_edge(&copy, track, true, &edge, error);
		if (!ret)
			ret = put_edge(track, edge, RUBATO_PACKET_CLOSING, error);
	}
	return ret;
}
