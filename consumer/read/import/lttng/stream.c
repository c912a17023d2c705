// SPDX-License-Identifier: MIT
/*
 * Each stream has a sink of its own, and is pulled from here. The library's muxer would cost time,
 * and would end the whole trace at one stream's damage or at a time that goes back.
 */
#include "consumer/read/import/lttng/stream.h"

#include "consumer/base/array.h"

/* Each costs a copy of the stream's rest. */
#define RESUMPTIONS_MAX 16
/* Older versions can time an event just outside its packet. */
#define SLACK_NS 1000000

static bt_graph_simple_sink_component_initialize_func_status take_iterator(
	bt_message_iterator *iterator, void *stream)
{
	((struct stream *)stream)->iterator = iterator;
	return BT_GRAPH_SIMPLE_SINK_COMPONENT_INITIALIZE_FUNC_STATUS_OK;
}

static bt_graph_simple_sink_component_consume_func_status consume_nothing(
	bt_message_iterator *iterator, void *stream)
{
	return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_OK;
}

static bool add_source(bt_graph *graph, const char *folder, const bt_component_source **source)
{
	bt_value *parameters = bt.value_map_create(), *inputs;
	bool is_added = parameters &&
			!bt.value_map_insert_empty_array_entry(parameters, "inputs", &inputs) &&
			!bt.value_array_append_string_element(inputs, folder) &&
			!bt.graph_add_source_component(graph, bt.ctf_source, "source", parameters,
						       BT_LOGGING_LEVEL_NONE, source);

	bt.value_put_ref(parameters);
	return is_added;
}

static bool add_sink(bt_graph *graph, const bt_component_source *source, u64 port,
		     struct stream *stream)
{
	const bt_component_sink *sink;
	char name[32];

	snprintf(name, sizeof(name), "sink%llu", port);
	return !bt.graph_add_simple_sink_component(graph, name, take_iterator, consume_nothing,
						   NULL, stream, &sink) &&
	       !bt.graph_connect_ports(
		       graph, bt.component_source_borrow_output_port_by_index_const(source, port),
		       bt.component_sink_borrow_input_port_by_index_const(sink, 0), NULL);
}

static struct stream *stream_new(struct streams *all)
{
	struct stream *stream = NULL;

	if (!array_grow(&all->list, all->count, sizeof(struct stream *)))
		stream = calloc(1, sizeof(*stream));
	if (!stream)
		return NULL;
	stream->all = all;
	stream->cpu = IMPORT_CPUS_MAX;
	all->list[all->count++] = stream;
	return stream;
}

/* Gives each of the folder's streams an iterator. With `only`, it has just that one. */
static int open_folder(struct streams *all, const char *folder, struct stream *only,
		       struct error *error)
{
	const bt_component_source *source;
	bt_graph *graph;
	u64 count;

	if (array_grow(&all->graphs, all->graph_count, sizeof(bt_graph *)))
		return error_no_memory(error);
	graph = all->graphs[all->graph_count++] = bt.graph_create(0);
	if (!graph || !add_source(graph, folder, &source)) {
		/* What the library says of it is only that it failed. */
		library_failure(NULL);
		return error_set(error, -EBADMSG,
				 "libbabeltrace2 refuses its metadata, or its packets' headers");
	}
	count = bt.component_source_get_output_port_count(source);
	if (!count)
		return error_set(error, -ENODATA, "it has no packets");
	for (u64 port = 0; port < (only ? 1 : count); port++) {
		struct stream *stream = only ?: stream_new(all);

		if (!stream)
			return error_no_memory(error);
		if (!add_sink(graph, source, port, stream))
			return library_failure(error);
	}
	return bt.graph_run_once(graph) < 0 ? library_failure(error) : 0;
}

static int open_mended(struct streams *all, struct stream *only, size_t first, struct error *error)
{
	CLEANUP(free) char *folder = NULL;
	int ret = mend(&all->mending, &all->survey, only ? only->surveyed : NULL, first, &folder,
		       error);

	return ret ? ret : open_folder(all, folder, only, error);
}

int streams_open(struct streams *all, struct error *error)
{
	int ret = survey_take(&all->survey, error);

	if (!ret)
		ret = open_mended(all, NULL, 0, error);
	if (ret || all->survey.files.count > all->count)
		return ret;
	/* Once every file is open the folder can go, so that a signal leaves nothing behind. */
	for (size_t i = 0; i < all->count; i++)
		stream_peek(all->list[i], 0);
	mending_release(&all->mending);
	return 0;
}

void streams_release(struct streams *all)
{
	for (size_t i = 0; i < all->count; i++) {
		struct stream *stream = all->list[i];

		while (stream->head < stream->tail)
			stream_pop(stream);
		free(stream->entries);
		free(stream->name);
		free(stream);
	}
	for (size_t i = 0; i < all->graph_count; i++)
		bt.graph_put_ref(all->graphs[i]);
	free(all->list);
	free(all->graphs);
	channels_release(&all->channels);
	mending_release(&all->mending);
	survey_release(&all->survey);
}

/* Messages */

static bool make_room(struct stream *stream)
{
	size_t count = stream->tail - stream->head, room = 2 * count + 64;
	struct entry *entries = stream->entries;

	if (room > stream->room) {
		entries = reallocarray(entries, room, sizeof(*entries));
		if (!entries)
			return false;
		stream->room = room;
	}
	stream->entries = memmove(entries, entries + stream->head, count * sizeof(*entries));
	stream->head = 0;
	stream->tail = count;
	return true;
}

static inline void push(struct stream *stream, struct entry entry)
{
	if (likely(stream->tail < stream->room) || make_room(stream)) {
		stream->entries[stream->tail++] = entry;
		return;
	}
	bt.message_put_ref(entry.message);
	error_no_memory(&stream->all->failure);
}

static void push_loss(struct stream *stream, u64 count, u64 until)
{
	if (count)
		push(stream, (struct entry){ until, .lost = count });
}

static u64 time_of(const struct stream *stream, const bt_clock_snapshot *snapshot)
{
	return channel_ns(stream->channel, bt.clock_snapshot_get_value(snapshot));
}

static void begin_stream(struct stream *stream, const bt_stream *theirs)
{
	struct streams *all = stream->all;

	if (stream->name)
		return;
	stream->name = strdup(basename(bt.stream_get_name(theirs) ?: ""));
	if (!stream->name)
		error_no_memory(&all->failure);
	else if (!channels_find(&all->channels, theirs, &stream->channel, &all->failure))
		stream->surveyed = survey_find(&all->survey, stream->name);
}

/* Returns whether packets are missing before the one that begins at these counts. */
static bool follow_survey(struct stream *stream, u64 begin)
{
	const struct surveyed_stream *surveyed = stream->surveyed;
	const struct surveyed_packet *next = stream->packet ? stream->packet + 1 :
							      surveyed->packets;
	const struct surveyed_packet *end = surveyed->packets + surveyed->count;
	bool has_hole = stream->packet && stream->packet->precedes_hole;

	while (next < end && next->begin < begin)
		next++;
	if (next == end || next->begin != begin)
		return has_hole;
	stream->packet = next;
	stream->latest = MIN(channel_ns(stream->channel, next->end), INT64_MAX) + SLACK_NS;
	return has_hole || next->follows_hole;
}

static bool is_damaged(const struct stream *stream)
{
	return stream->resumptions || (stream->surveyed && stream->surveyed->is_damaged);
}

static bool begin_packet(struct stream *stream, const bt_message *message)
{
	const bt_field *context = bt.packet_borrow_context_field_const(
		bt.message_packet_beginning_borrow_packet_const(message));
	u64 cpu = bt.field_integer_unsigned_get_value(
		bt.field_structure_borrow_member_field_by_index_const(context,
								      stream->channel->cpu_member));
	u64 counts = bt.clock_snapshot_get_value(
		bt.message_packet_beginning_borrow_default_clock_snapshot_const(message));
	u64 begin = channel_ns(stream->channel, counts);

	stream->earliest = MAX(begin, SLACK_NS) - SLACK_NS;
	stream->latest = INT64_MAX;
	if (stream->surveyed && follow_survey(stream, counts))
		stream->is_after_hole = true;
	if (stream->cpu == IMPORT_CPUS_MAX && cpu < IMPORT_CPUS_MAX) {
		stream->cpu = cpu;
		import_packer(stream->all->channels.import, cpu);
	}
	if (cpu != stream->cpu || begin > INT64_MAX)
		return false;
	if (stream->is_after_hole)
		push_loss(stream, is_damaged(stream) ? LOST_TO_DAMAGE : IMPORT_LOST_UNKNOWN, begin);
	stream->is_after_hole = false;
	/* While the buffer is full, its last packet stays open, unless it has no byte left. */
	if (begin > stream->packet_end) {
		push_loss(stream, stream->discarded, begin);
		stream->discarded = 0;
	}
	return true;
}

static void end_packet(struct stream *stream, const bt_message *message)
{
	u64 end = time_of(stream,
			  bt.message_packet_end_borrow_default_clock_snapshot_const(message));

	stream->packet_end = MIN(end, stream->latest);
	push_loss(stream, stream->discarded, stream->packet_end);
	stream->discarded = 0;
}

static void note_discarded(struct stream *stream, const bt_message *message)
{
	uint64_t count;

	/* The first packet's count is from before the trace, and a damaged one can be anything. */
	if (bt.message_discarded_events_get_count(message, &count) && count <= INT64_MAX / 2)
		stream->discarded = count;
	else
		stream->discarded = IMPORT_LOST_UNKNOWN;
}

static inline bool take_event(struct stream *stream, const bt_message *message)
{
	const struct channel *channel = stream->channel;
	const bt_event *event = bt.message_event_borrow_event_const(message);
	u64 id = bt.event_class_get_id(bt.event_borrow_class_const(event));
	u64 time = time_of(stream, bt.message_event_borrow_default_clock_snapshot_const(message));
	bool is_sound = time >= stream->earliest && time <= stream->latest;

	if (likely(is_sound && id < channel->plan_count && channel->plans[id])) {
		push(stream, (struct entry){ time, message, event, { channel->plans[id] } });
		return true;
	}
	bt.message_put_ref(message);
	if (is_sound) {
		stream->all->unknown_events++;
		push_loss(stream, 1, time);
	}
	return is_sound;
}

/* Takes over the message. Returns false if it shows damage. */
static inline bool take_message(struct stream *stream, const bt_message *message)
{
	bt_message_type type = bt.message_get_type(message);
	bool is_sound = true;

	if (likely(type == BT_MESSAGE_TYPE_EVENT))
		return take_event(stream, message);
	if (type == BT_MESSAGE_TYPE_STREAM_BEGINNING)
		begin_stream(stream, bt.message_stream_beginning_borrow_stream_const(message));
	else if (type == BT_MESSAGE_TYPE_PACKET_BEGINNING)
		is_sound = begin_packet(stream, message);
	else if (type == BT_MESSAGE_TYPE_PACKET_END)
		end_packet(stream, message);
	else if (type == BT_MESSAGE_TYPE_DISCARDED_EVENTS)
		note_discarded(stream, message);
	else if (type == BT_MESSAGE_TYPE_DISCARDED_PACKETS)
		stream->is_after_hole = true;
	bt.message_put_ref(message);
	return is_sound;
}

static void end_stream(struct stream *stream, bool is_early)
{
	stream->iterator = NULL;
	if (is_early || (stream->packet && stream->packet->precedes_hole))
		push_loss(stream, LOST_TO_DAMAGE, INT64_MAX);
}

/* CTF has no checksums, so the event before the one that shows damage may be part of it. */
static void pass_damage(struct stream *stream)
{
	const struct surveyed_packet *packet = stream->packet;
	size_t next = packet ? packet + 1 - stream->surveyed->packets : 0;
	struct streams *all = stream->all;
	bool goes_on = packet && next < stream->surveyed->count &&
		       stream->resumptions++ < RESUMPTIONS_MAX;

	if (stream->tail > stream->head && stream->entries[stream->tail - 1].message)
		bt.message_put_ref(stream->entries[--stream->tail].message);
	stream->searched = 0;
	stream->is_after_hole = true;
	goes_on = goes_on && !open_mended(all, stream, next, NULL);
	/* That it is cut has been said. */
	if (!packet || !packet->is_cut)
		import_damage(
			all->channels.import,
			"%s/%s is damaged in the packet at offset %llu: the rest of %s is left out",
			all->survey.folder,
			packet	     ? packet->file :
			stream->name ?:
				       "a stream",
			packet ? packet->offset : 0, goes_on ? "the packet" : "the stream");
	if (!goes_on)
		end_stream(stream, true);
}

static void fetch_batch(struct stream *stream)
{
	bt_message_array_const messages;
	uint64_t count, taken = 0;
	int status = bt.message_iterator_next(stream->iterator, &messages, &count);
	bool is_sound = true;

	if (status == BT_MESSAGE_ITERATOR_NEXT_STATUS_END) {
		end_stream(stream, false);
		return;
	}
	if (status != BT_MESSAGE_ITERATOR_NEXT_STATUS_OK) {
		library_failure(NULL);
		pass_damage(stream);
		return;
	}
	while (taken < count && is_sound && !stream->all->failure.code)
		is_sound = take_message(stream, messages[taken++]);
	while (taken < count)
		bt.message_put_ref(messages[taken++]);
	if (!is_sound)
		pass_damage(stream);
}

const struct entry *stream_fetch(struct stream *stream, size_t ahead)
{
	const struct error *failure = &stream->all->failure;

	while (stream->iterator && !failure->code && stream->head + ahead + 1 >= stream->tail)
		fetch_batch(stream);
	if (failure->code || stream->head + ahead >= stream->tail)
		return NULL;
	return &stream->entries[stream->head + ahead];
}
