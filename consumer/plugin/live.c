// SPDX-License-Identifier: MIT
/*
 * Each ring is a lane of the reader's merge. It decodes the packets that have come, a batch at a
 * time, and then stands at the last line, which holds back every later event of the other lanes.
 * Asked to go on from there, it reads the feed until it has a packet or there is a new line.
 */
#include "consumer/plugin/live.h"

#include <sys/param.h>

#include "consumer/base/array.h"
#include "consumer/plugin/channel.h"
#include "consumer/read/item/stack.h"
#include "consumer/read/symbols/symbols.h"

#define HEADER_SIZE sizeof(struct rubato_packet_header)
#define WINDOW (256 << 10)
/* With this much waiting for a line, order across CPUs is given up. */
#define WAITING_MAX (32 << 20)

struct bytes {
	u8 *data;
	size_t size;
	size_t capacity;
};

struct live_lane {
	struct lane lane;
	struct live *live;
	struct lane *decoder;
	struct trace_stream stream;
	u32 index; /* among the source's streams */
	struct bytes batch;
	struct bytes waiting;
	struct rubato_packet_header last; /* as an edge, to begin the next batch with its counts */
	u64 line; /* the last that it stood at */
};

struct live {
	struct source source;
	int feed;
	void (*progress)(void);
	struct bytes message;
	struct bytes *files; /* each as it was fed */
	size_t file_count;
	bool feed_ended;
	bool recording_ended;
	bool schema_grew; /* so the recording goes on, under a new reader */

	struct rubato_trace *trace;
	struct rubato_reader *reader;
	struct live_lane **lanes; /* as many as the source has streams */
	size_t waiting;
	u64 line;
	struct rubato_anchor newest;
};

static int reserve(struct bytes *bytes, size_t more)
{
	size_t capacity = MAX(2 * bytes->capacity, bytes->size + more);
	u8 *data;

	if (bytes->size + more <= bytes->capacity)
		return 0;
	data = realloc(bytes->data, capacity);
	if (!data)
		return -ENOMEM;
	*bytes = (struct bytes){ data, bytes->size, capacity };
	return 0;
}

static int append(struct bytes *bytes, const void *data, size_t size)
{
	if (reserve(bytes, size))
		return -ENOMEM;
	memcpy(bytes->data + bytes->size, data, size);
	bytes->size += size;
	return 0;
}

/* The source */

static ssize_t read_batch(struct source *source, const struct source_stream *stream, u64 offset,
			  void *buffer, size_t size)
{
	const struct bytes *batch =
		&((struct live *)source)->lanes[stream - source->streams]->batch;

	if (offset >= batch->size)
		return 0;
	size = MIN(size, batch->size - offset);
	memcpy(buffer, batch->data + offset, size);
	return size;
}

static struct bytes *find_file(const struct live *live, const char *name)
{
	for (size_t i = 0; i < live->file_count; i++)
		if (!strcmp((char *)live->files[i].data, name))
			return &live->files[i];
	return NULL;
}

static int copy_file(struct source *source, const char *path, size_t limit, char **data,
		     size_t *size)
{
	const struct bytes *file = find_file((struct live *)source, path);
	size_t skip = strlen(path) + 1;

	if (!file || file->size - skip > limit)
		return file ? -EFBIG : -ENOENT;
	*data = calloc(1, file->size - skip + 1);
	if (!*data)
		return -ENOMEM;
	*size = file->size - skip;
	memcpy(*data, file->data + skip, *size);
	return 0;
}

static void keep_source(struct source *source)
{
}

static const struct source_ops live_source_ops = { .read = read_batch,
						   .side_file = copy_file,
						   .free = keep_source };

/* The feed */

static int take_file(struct live *live)
{
	const struct bytes *message = &live->message;
	const char *name = (char *)message->data;
	struct bytes *file = find_file(live, name);
	size_t skip = strlen(name) + 1;

	if (live->trace && !strcmp(name, SCHEMA_JSON_PATH))
		live->recording_ended = live->schema_grew = true;
	if (live->trace && !strcmp(name, SYMBOLS_PATH) &&
	    recording_add_symbols(live->trace->recordings[0], name + skip, message->size - skip) ==
		    -ENOMEM)
		return -ENOMEM;
	if (!file) {
		if (array_grow(&live->files, live->file_count, sizeof(*file)))
			return -ENOMEM;
		file = &live->files[live->file_count++];
		*file = (struct bytes){ 0 };
	}
	file->size = 0;
	return append(file, message->data, message->size);
}

static struct live_lane *find_lane(const struct live *live, u32 channel, u32 cpu)
{
	for (size_t i = 0; i < live->source.stream_count; i++)
		if (live->source.streams[i].channel == channel &&
		    live->source.streams[i].cpu == cpu)
			return live->lanes[i];
	return NULL;
}

static int add_lane(struct live *live, u32 channel, u32 cpu);

static int take_packet(struct live *live)
{
	const struct rubato_packet_header *header = (void *)live->message.data;
	struct trace_stream stream = { live->trace->recordings[0] };
	struct live_lane *lane;

	if (live->message.size < HEADER_SIZE || header->channel >= RUBATO_CHANNELS)
		return 0;
	stream.channel = header->channel;
	stream.cpu = header->cpu;
	/* The counts of the next sound packet make this one a loss. */
	if (packet_header_fault(header, &stream) ||
	    rubato_packet_size(header) != live->message.size)
		return 0;
	if (!live->reader && add_lane(live, header->channel, header->cpu))
		return -ENOMEM;
	lane = find_lane(live, header->channel, header->cpu);
	if (!lane || (header->events && header->sequence <= lane->last.sequence))
		return 0;
	if ((!lane->waiting.size && lane->last.magic &&
	     append(&lane->waiting, &lane->last, HEADER_SIZE)) ||
	    append(&lane->waiting, header, live->message.size))
		return -ENOMEM;

	lane->last = *header;
	lane->last.flags = RUBATO_PACKET_CLOSING;
	lane->last.events = 0;
	lane->last.begin = header->end;
	rubato_packet_set_size(&lane->last, HEADER_SIZE);
	lane->last.checksum = rubato_packet_checksum(&lane->last);

	if (header->channel == RUBATO_CHANNEL_EVENTS && header->end.boot_ns > live->newest.boot_ns)
		live->newest = header->end;
	live->waiting += live->message.size;
	if (live->waiting > WAITING_MAX) {
		live->line = MAX(live->line + 1, live->newest.boot_ns);
		live->waiting = 0;
	}
	return 0;
}

static bool read_all(int fd, void *buffer, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = read(fd, (char *)buffer + done, size - done);

		if (got > 0)
			done += got;
		else if (!got || errno != EINTR)
			return false;
	}
	return true;
}

/* Returns the message's kind. EPIPE: the feed has ended. */
static int read_message(struct live *live)
{
	struct feed_header header;

	live->message.size = 0;
	live->feed_ended = live->feed_ended || !read_all(live->feed, &header, sizeof(header));
	if (live->feed_ended)
		return -EPIPE;
	if (reserve(&live->message, header.size))
		return -ENOMEM;
	live->message.size = header.size;
	live->feed_ended = !read_all(live->feed, live->message.data, header.size);
	live->progress();
	return live->feed_ended ? -EPIPE : (int)header.kind;
}

static int take_message(struct live *live, int kind)
{
	u64 line;

	live->recording_ended = kind == FEED_END;
	if (live->recording_ended)
		return 0;
	if (kind != FEED_LINE)
		return kind == FEED_FILE ? take_file(live) : take_packet(live);
	memcpy(&line, live->message.data, sizeof(line));
	live->line = MAX(live->line, line);
	live->waiting = 0;
	return 0;
}

/* Returns 0 at the end of the recording. */
static int pump(struct live *live)
{
	int kind = live->recording_ended ? -EPIPE : read_message(live);

	if (kind < 0)
		return kind == -EPIPE ? 0 : kind;
	return take_message(live, kind) ?: 1;
}

/* Lanes */

static int begin_batch(struct live_lane *lane)
{
	struct bytes spent = lane->batch;

	lane->batch = lane->waiting;
	lane->waiting = (struct bytes){ spent.data, 0, spent.capacity };
	lane->live->source.streams[lane->index].size = lane->batch.size;
	lane->stream.count = 0;
	if (index_scan(lane->live->trace, &lane->stream, 0, lane->index) < 0)
		return -ENOMEM;
	index_finish(&lane->stream);
	lane->decoder->ops->seek(lane->decoder, 0);
	return 0;
}

/* Lanes that merge by a shared counter need the line in its terms. That counter's rate is fixed. */
static void stand_at_line(struct live_lane *lane)
{
	const struct live *live = lane->live;
	double rate = schema_description(lane->stream.recording->schema)->counter.max_hz / 1e9;
	double counter = live->newest.counter + rate * (s64)(live->line - live->newest.boot_ns);

	lane->line = live->line;
	lane->lane.item = (struct rubato_item){
		.kind = LIVE_ITEM_LINE,
		.cpu = lane->stream.cpu,
		.stamp = { live->line },
		.counter = live->newest.boot_ns && counter > 0 && counter < 0x1p64 ? counter : 0,
		.task = &task_none,
	};
}

static int lane_next(struct lane *base)
{
	struct live_lane *lane = (struct live_lane *)base;

	for (;;) {
		int ret = lane->decoder->ops->next(lane->decoder);

		if (ret) {
			base->item = lane->decoder->item;
			return ret;
		}
		while (!lane->waiting.size) {
			if (lane->line < lane->live->line) {
				stand_at_line(lane);
				return 1;
			}
			ret = pump(lane->live);
			if (ret <= 0)
				return ret;
		}
		ret = begin_batch(lane);
		if (ret)
			return ret;
	}
}

static void lane_seek(struct lane *base, u64 time)
{
}

static int lane_scout(struct lane *base)
{
	struct lane *decoder = ((struct live_lane *)base)->decoder;

	return decoder->ops->scout(decoder);
}

/* A lane is freed with the recording, since the reader may never have had it. */
static void lane_keep(struct lane *base)
{
}

static const struct lane_ops live_lane_ops = {
	.next = lane_next, .seek = lane_seek, .scout = lane_scout, .free = lane_keep
};

static int add_lane(struct live *live, u32 channel, u32 cpu)
{
	size_t index = live->source.stream_count;
	struct live_lane *lane;

	if (cpu >= CPU_LIST_MAX || find_lane(live, channel, cpu))
		return 0;
	if (array_grow(&live->lanes, index, sizeof(lane)) ||
	    array_grow(&live->source.streams, index, sizeof(struct source_stream)) ||
	    !(lane = calloc(1, sizeof(*lane))))
		return -ENOMEM;
	lane->lane.ops = &live_lane_ops;
	lane->live = live;
	lane->stream = (struct trace_stream){ live->trace->recordings[0], channel, cpu };
	lane->index = index;
	live->source.streams[index] = (struct source_stream){ channel, cpu };
	live->lanes[live->source.stream_count++] = lane;
	return 0;
}

/* Recordings */

static void close_recording(struct live *live)
{
	rubato_reader_free(TAKE(live->reader));
	for (size_t i = 0; i < live->source.stream_count; i++) {
		struct live_lane *lane = live->lanes[i];

		if (lane->decoder)
			lane->decoder->ops->free(lane->decoder);
		free(lane->stream.packets);
		free(lane->batch.data);
		free(lane->waiting.data);
		free(lane);
	}
	rubato_trace_close(TAKE(live->trace));
	while (live->file_count && !live->schema_grew)
		free(live->files[--live->file_count].data);
	live->recording_ended = live->schema_grew = false;
	live->source.stream_count = live->waiting = live->line = 0;
	live->newest = (struct rubato_anchor){ 0 };
}

static int open_trace(struct live *live, struct error *error)
{
	const struct schema_description *description;
	struct rubato_trace *trace;
	int ret;

	trace = live->trace = calloc(1, sizeof(*trace));
	if (!trace)
		return error_no_memory(error);
	ret = trace_add_source(trace, &live->source, error);
	/* That its streams are missing is no damage here. */
	for (trace->damage_total = 0; trace->damage_count;)
		free(trace->damage[--trace->damage_count]);
	ret = ret ?: trace_finish(trace, error);
	if (ret)
		return ret;
	description = schema_description(trace->recordings[0]->schema);
	for (u32 i = 0; i < description->cpu_count * RUBATO_CHANNELS && !ret; i++)
		ret = add_lane(live, i % RUBATO_CHANNELS, description->cpus[i / RUBATO_CHANNELS]);
	return ret;
}

static int open_reader(struct live *live, const struct rubato_selection *selection)
{
	int ret = rubato_reader_new(live->trace, selection, &live->reader);

	for (size_t i = 0; i < live->source.stream_count && !ret; i++) {
		struct live_lane *lane = live->lanes[i];

		lane->decoder = stream_lane_new(live->trace, &lane->stream, WINDOW,
						reader_late_paths(live->reader));
		if (!lane->decoder)
			return -ENOMEM;
		lane->lane.by_counter = lane->decoder->by_counter;
		ret = reader_add_lane(live->reader, &lane->lane);
	}
	return ret;
}

/* The rings are those that the schema names, and any others that show before the first line. */
int live_next_reader(struct live *live, const struct rubato_selection *selection,
		     const struct rubato_trace **trace, struct rubato_reader **reader,
		     struct error *error)
{
	int ret = 0;

	close_recording(live);
	while (!ret && !live->line && !live->recording_ended) {
		int kind = read_message(live);

		if (kind == -EPIPE)
			break;
		if (kind > FEED_FILE && !live->trace)
			ret = open_trace(live, error);
		ret = ret ?: kind < 0 ? kind : take_message(live, kind);
	}
	if (!ret && !live->trace)
		return 0;
	ret = ret ?: open_reader(live, selection);
	if (ret)
		return ret == -ENOMEM ? error_no_memory(error) : ret;
	*trace = live->trace;
	*reader = live->reader;
	return 1;
}

struct live *live_new(int feed, void (*progress)(void))
{
	struct live *live = calloc(1, sizeof(*live));

	if (live) {
		live->source = (struct source){ &live_source_ops, "the link" };
		live->feed = feed;
		live->progress = progress;
	}
	return live;
}

void live_free(struct live *live)
{
	if (!live)
		return;
	live->schema_grew = false;
	close_recording(live);
	free(live->files);
	free(live->lanes);
	free(live->source.streams);
	free(live->message.data);
	free(live);
}
