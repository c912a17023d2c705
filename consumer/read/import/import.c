// SPDX-License-Identifier: MIT
#include "consumer/read/import/import.h"

#include <stdarg.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "common/payload.h"
#include "consumer/base/map.h"
#include "consumer/base/text/value.h"
#include "consumer/format/edge.h"
#include "consumer/read/import/frame.h"
#include "consumer/read/import/spool.h"

/* Each packet is stored as soon as it is sealed, so two sub-buffers do. */
#define SUBBUF_SIZE (64 << 10)
#define SUBBUF_COUNT 2

struct stream {
	struct packer packer;
	struct frame *frame;
	u32 index; /* in the spool */
	u64 stored; /* the sequence number of the last packet that is */
	u64 overwritten;
	u32 khz; /* of its CPU */
	u8 data[SUBBUF_SIZE * SUBBUF_COUNT];
};

struct frame {
	struct import import;
	struct rubato_trace *trace;
	struct spool *spool;
	struct error failure;
	struct map texts;
	u64 start; /* of the first event */
	struct stream *frequency;
	struct stream *cpus[IMPORT_CPUS_MAX];
};

static struct frame *frame_of(const struct import *import)
{
	return (struct frame *)import;
}

bool import_has_failed(const struct import *import)
{
	return frame_of(import)->failure.code || import->roster->failed;
}

static void fail_for_memory(struct frame *frame)
{
	if (!frame->failure.code)
		error_no_memory(&frame->failure);
}

static void store(struct stream *stream, const struct rubato_packet_header *packet)
{
	struct frame *frame = stream->frame;

	if (packet->events && packet->channel == RUBATO_CHANNEL_EVENTS)
		frame->start = MIN(frame->start, packet->begin.boot_ns);
	if (!frame->failure.code)
		spool_append(frame->spool, stream->index, packet, &frame->failure);
}

static void store_sealed(struct packer *packer)
{
	struct stream *stream = (struct stream *)packer;

	while (stream->stored < packer->ring.state.sealed)
		store(stream, (void *)&stream->data[stream->stored++ % SUBBUF_COUNT * SUBBUF_SIZE]);
	rubato_ring_release(&packer->ring, stream->stored);
}

static void stream_free(struct stream *stream)
{
	if (stream)
		packer_release(&stream->packer);
	free(stream);
}

DEFINE_CLEANUP(struct stream *, stream_free)

static struct stream *stream_new(struct frame *frame, enum rubato_channel channel, u32 cpu)
{
	CLEANUP(stream_free) struct stream *stream = calloc(1, sizeof(*stream));
	const struct rubato_ring_config config = {
		.data = stream ? stream->data : NULL,
		.subbuf_size = SUBBUF_SIZE,
		.subbuf_count = SUBBUF_COUNT,
		.uuid = frame->import.description.uuid,
		.channel = channel,
		.cpu = cpu,
	};
	int index = stream ? packer_init(&stream->packer, &config) : -ENOMEM;

	if (!index)
		index = spool_add_stream(frame->spool, channel, cpu);
	if (index < 0) {
		fail_for_memory(frame);
		return NULL;
	}
	stream->packer.sealed = store_sealed;
	stream->frame = frame;
	stream->index = index;
	return TAKE(stream);
}

static struct stream *stream_of(struct import *import, u32 cpu)
{
	struct frame *frame = frame_of(import);

	if (cpu >= IMPORT_CPUS_MAX)
		return NULL;
	if (!frame->cpus[cpu])
		frame->cpus[cpu] = stream_new(frame, RUBATO_CHANNEL_EVENTS, cpu);
	return frame->cpus[cpu];
}

struct packer *import_packer(struct import *import, u32 cpu)
{
	struct stream *stream = stream_of(import, cpu);

	return stream ? &stream->packer : NULL;
}

int import_add_class(struct import *import, const struct schema_class *class)
{
	struct schema_class numbered = *class;
	int ret;

	numbered.id = schema_next_id(import->schema);
	ret = schema_add_class(import->schema, &numbered);
	return ret ? ret : (int)numbered.id;
}

/* One stream has all of the frequency channel. */
static void put_history(struct import *import, u64 time, u32 id, const void *payload, u32 size)
{
	struct frame *frame = frame_of(import);

	if (!frame->frequency)
		frame->frequency = stream_new(frame, RUBATO_CHANNEL_FREQUENCY, 0);
	if (frame->frequency)
		packer_put(&frame->frequency->packer,
			   &(struct packed_event){ time, .id = id, size, payload });
}

void import_frequency(struct import *import, u64 time, u32 cpu, u32 khz)
{
	struct stream *stream = cpu < IMPORT_CPUS_MAX ? frame_of(import)->cpus[cpu] : NULL;
	const struct rubato_frequency_change change = { time, cpu, stream ? stream->khz : 0, khz };

	if (stream)
		stream->khz = khz;
	put_history(import, time, RUBATO_ID_FREQUENCY_CHANGE, &change, sizeof(change));
}

void import_doubt(struct import *import, const struct rubato_stretch *stretch)
{
	const struct stream *channel = frame_of(import)->frequency;
	/* Its own time means nothing, and must not hold back the changes that follow. */
	const struct rubato_incomplete record = { channel ? channel->packer.now : 0, *stretch };

	put_history(import, record.time, RUBATO_ID_INCOMPLETE, &record, sizeof(record));
}

void import_lose(struct import *import, u32 cpu, u64 count, u64 until)
{
	struct packer *packer = import_packer(import, cpu);

	if (!packer)
		return;
	if (count != IMPORT_LOST_UNKNOWN)
		packer_lose(packer, count);
	else
		import_doubt(import,
			     &(struct rubato_stretch){ packer->now, MAX(until, packer->now + 1),
						       cpu, .cause = RUBATO_CAUSE_OVERRUN });
}

void import_overwritten(struct import *import, u32 cpu, u64 count)
{
	struct stream *stream = stream_of(import, cpu);
	struct rubato_ring_state *state = stream ? &stream->packer.ring.state : NULL;

	if (!stream)
		return;
	if (state->written > stream->overwritten) {
		packer_lose(&stream->packer, count);
		return;
	}
	stream->overwritten += count;
	state->written = state->sealed_written = stream->overwritten;
}

void import_damage(struct import *import, const char *format, ...)
{
	char text[sizeof(((struct error *)0)->cause)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	trace_note_damage(frame_of(import)->trace, "%s", text);
}

int import_put_file(struct import *import, const char *path, char *data, size_t size)
{
	return spool_put_file(frame_of(import)->spool, path, data, size);
}

const char *import_keep(struct import *import, const char *text, size_t length)
{
	const struct map_entry *entry = map_add(&frame_of(import)->texts, text, length);

	return entry ? entry->key : "";
}

static void frame_free(struct frame *frame)
{
	for (u32 cpu = 0; cpu < IMPORT_CPUS_MAX; cpu++)
		stream_free(frame->cpus[cpu]);
	stream_free(frame->frequency);
	if (frame->spool)
		spool_source(frame->spool)->ops->free(spool_source(frame->spool));
	map_release(&frame->texts);
	roster_free(frame->import.roster);
	schema_free(frame->import.schema);
	free(frame);
}

DEFINE_CLEANUP(struct frame *, frame_free)

/* A file that is named twice is one recording, and no two files are. */
static void make_uuid(const char *path, u8 uuid[RUBATO_UUID_SIZE])
{
	struct stat status = { 0 };
	u64 halves[2];

	stat(path, &status);
	halves[0] = map_mix(map_mix(1, status.st_dev), status.st_ino);
	halves[1] = map_mix(map_mix(status.st_size, status.st_mtim.tv_sec), status.st_mtim.tv_nsec);
	memcpy(uuid, halves, RUBATO_UUID_SIZE);
}

static int begin(struct frame *frame, const char *path, struct error *error)
{
	struct import *import = &frame->import;

	*import = (struct import){ path, schema_new(), roster_new() };
	if (!import->schema || !import->roster)
		return error_no_memory(error);
	import->description = (struct schema_description){
		.version = RUBATO_VERSION,
		.geometry = { { SUBBUF_SIZE, SUBBUF_COUNT },
			      { SUBBUF_SIZE,
				SUBBUF_COUNT } },
		.counter = { "clock", NS_PER_SECOND, 64,
			     RUBATO_COUNTER_SHARED | RUBATO_COUNTER_IS_CLOCK },
	};
	make_uuid(path, import->description.uuid);
	frame->start = UINT64_MAX;
	return spool_new(path, &frame->spool, error);
}

static void seal_edge(struct rubato_packet_header *edge, u16 flags)
{
	edge->flags = flags;
	edge->checksum = rubato_packet_checksum(edge);
}

/* The last packet ends with the CPU's last event, and the stream with the trace's. */
static void close_stream(struct stream *stream, u64 end)
{
	struct rubato_packet_header edge, partial;

	packer_cut(&stream->packer, 0, true, &edge, &partial);
	packer_cut(&stream->packer, end, true, &edge, &partial);
	seal_edge(&edge, RUBATO_PACKET_CLOSING);
	store(stream, &edge);
}

static void open_stream(struct frame *frame, const struct stream *stream)
{
	const struct rubato_packet_header *blank = &stream->packer.ring.blank;
	struct rubato_packet_header edge = edge_at_start(&frame->import.description, blank->channel,
							 blank->cpu);

	edge.begin.uncertainty_ns = RUBATO_UNCERTAINTY_UNKNOWN;
	edge.end = edge.begin;
	edge.written = stream->overwritten;
	seal_edge(&edge, RUBATO_PACKET_OPENING | (edge.written ? RUBATO_PACKET_OVERWRITTEN : 0));
	spool_set_opening(frame->spool, stream->index, &edge);
}

/* Returns how many CPUs have a stream. */
static u32 finish_streams(struct frame *frame, u32 *cpus)
{
	struct schema_description *description = &frame->import.description;
	u32 count = 0;
	u64 end = 0;

	for (u32 cpu = 0; cpu < IMPORT_CPUS_MAX; cpu++) {
		if (!frame->cpus[cpu])
			continue;
		cpus[count++] = cpu;
		end = MAX(end, frame->cpus[cpu]->packer.now);
	}
	for (u32 i = 0; i < count; i++)
		close_stream(frame->cpus[cpus[i]], end);
	description->anchor_counter = description->anchor_boot_ns = MIN(frame->start, end);
	for (u32 i = 0; i < count; i++)
		open_stream(frame, frame->cpus[cpus[i]]);
	if (frame->frequency) {
		close_stream(frame->frequency, end);
		open_stream(frame, frame->frequency);
	}
	return count;
}

static int finish(struct frame *frame, struct error *error)
{
	CLEANUP(free) u32 *cpus = calloc(IMPORT_CPUS_MAX, sizeof(*cpus));
	struct import *import = &frame->import;
	size_t size;
	char *json;

	if (!cpus)
		return error_no_memory(error);
	import->description.cpus = cpus;
	import->description.cpu_count = finish_streams(frame, cpus);
	if (schema_describe(import->schema, &import->description) ||
	    schema_to_json(import->schema, &json, &size) ||
	    import_put_file(import, SCHEMA_JSON_PATH, json, size))
		return error_no_memory(error);
	return 0;
}

int import_run(const struct importer *importer, struct rubato_trace *trace, const char *path,
	       struct error *error)
{
	CLEANUP(frame_free) struct frame *frame = calloc(1, sizeof(*frame));
	size_t damage_before = trace->damage_count;
	int ret = frame ? begin(frame, path, error) : error_no_memory(error);

	if (ret)
		return ret;
	frame->trace = trace;
	ret = importer->read(&frame->import, error);
	if (!ret)
		ret = finish(frame, error);
	if (frame->import.roster->failed)
		fail_for_memory(frame);
	if (frame->failure.code) {
		*error = frame->failure;
		return error_code(error);
	}
	if (ret)
		return ret;
	if (frame->start == UINT64_MAX && trace->damage_count > damage_before)
		return error_set(error, -EBADMSG, "%s; no event is left",
				 trace->damage[damage_before]);
	return trace_add_source(trace, spool_source(TAKE(frame->spool)), error);
}
