/* SPDX-License-Identifier: MIT */
/* Records a simulated machine as a trace of CPU 0. Each event's value is its true time. */
#ifndef RUBATO_TESTS_CLOCK_RECORDER_H
#define RUBATO_TESTS_CLOCK_RECORDER_H

#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/payload.h"
#include "consumer/format/schema/schema.h"
#include "tests/clock/model.h"

/* The simulation starts at 2025-03-14 08:30:00 UTC. */
#define RECORDER_WALL_OFFSET (1741941000000000000LL - (s64)MODEL_START_NS)
#define RECORDER_FREQUENCY_PACKET 16384

struct recorder_stream {
	FILE *file;
	struct rubato_packet_header header;
	u8 records[MODEL_PACKET_EVENTS * 128];
	u32 size;
	bool open;
};

struct recorder {
	struct model model;
	unsigned int keep_one_in; /* packets of events; 0 for all */
	struct recorder_stream streams[RUBATO_CHANNELS];
};

static u8 *recorder_reserve(struct recorder_stream *stream, u32 id, u64 counter, u32 size)
{
	u8 *at = stream->records + stream->size;

	if (stream->size + RUBATO_WIDE_HEADER + size > sizeof(stream->records))
		errx(1, "a simulated packet is too large");
	stream->size += RUBATO_WIDE_HEADER + size;
	stream->header.events += id >= RUBATO_ID_FIRST_EVENT;
	return rubato_record_put_wide(at, id, counter);
}

static void recorder_seal(struct recorder_stream *stream, const struct rubato_anchor *end,
			  u16 flags, bool keep)
{
	struct rubato_packet_header *header = &stream->header;

	if (flags)
		header->begin = *end;
	header->end = *end;
	header->flags = flags;
	header->sequence += !flags;
	header->written += header->events;
	rubato_packet_set_size(header, sizeof(*header) + stream->size);
	header->checksum = rubato_packet_checksum(header);
	if (keep) {
		fwrite(header, sizeof(*header), 1, stream->file);
		fwrite(stream->records, 1, stream->size, stream->file);
	}
	header->events = stream->size = 0;
	header->begin = *end;
	stream->open = false;
}

static void recorder_on_anchor(struct model *model, const struct rubato_anchor *anchor)
{
	struct recorder_stream *streams = ((struct recorder *)model)->streams;
	const u32 size = sizeof(*anchor) - sizeof(anchor->counter);

	for (int channel = 0; !model->events && !streams->open && channel < RUBATO_CHANNELS;
	     channel++)
		recorder_seal(&streams[channel], anchor, RUBATO_PACKET_OPENING, true);
	if (streams->open)
		memcpy(recorder_reserve(streams, RUBATO_ID_ANCHOR, anchor->counter, size),
		       (const u8 *)anchor + sizeof(anchor->counter), size);
	streams->open = true;
}

static void recorder_on_sighting(struct model *model, u64 counter,
				 const struct rubato_sighting_record *record)
{
	memcpy(recorder_reserve(((struct recorder *)model)->streams, RUBATO_ID_SIGHTING, counter,
				sizeof(*record)),
	       record, sizeof(*record));
}

static void recorder_on_packet_end(struct model *model, const struct rubato_anchor *anchor)
{
	struct recorder *recorder = (struct recorder *)model;

	recorder_seal(recorder->streams, anchor, 0,
		      recorder->streams->header.sequence % (recorder->keep_one_in ?: 1) == 0);
}

static void recorder_on_event(struct model *model, u64 counter, double true_time)
{
	const struct rubato_value value = { llround(true_time) };
	u8 *at = recorder_reserve(((struct recorder *)model)->streams, RUBATO_ID_VALUE, counter,
				  sizeof(value) + 1);

	memcpy(at, &value, sizeof(value));
	at[sizeof(value)] = '\0';
}

static void recorder_on_report(struct model *model, u32 old_khz, u32 new_khz)
{
	struct recorder_stream *stream =
		&((struct recorder *)model)->streams[RUBATO_CHANNEL_FREQUENCY];
	const struct rubato_frequency_change change = { (u64)model->boot, 0, old_khz, new_khz };

	if (stream->size >= RECORDER_FREQUENCY_PACKET && model->last.boot_ns > model->reported_at)
		recorder_seal(stream, &model->last, 0, true);
	memcpy(recorder_reserve(stream, RUBATO_ID_FREQUENCY_CHANGE, model->last.counter,
				sizeof(change)),
	       &change, sizeof(change));
	model->reported_at = change.time;
}

static FILE *recorder_create(const char *folder, const char *name)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	file = fopen(path, "w");
	if (!file)
		err(1, "%s", path);
	return file;
}

static void recorder_describe(const char *folder, const struct machine *machine)
{
	const struct schema_description description = {
		.cpus = (const u32[]){ 0 },
		.cpu_count = 1,
		.counter = model_counter(machine),
		.wall_offset_ns = RECORDER_WALL_OFFSET,
	};
	struct schema *schema = schema_new();
	char side[PATH_MAX], *text;
	size_t length;
	FILE *file;

	snprintf(side, sizeof(side), "%s/rubato", folder);
	mkdir(folder, 0700);
	mkdir(side, 0700);
	if (!schema || schema_describe(schema, &description) ||
	    schema_to_json(schema, &text, &length))
		errx(1, "cannot make a schema");
	file = recorder_create(folder, SCHEMA_JSON_PATH);
	fwrite(text, 1, length, file);
	fclose(file);
	free(text);
	schema_free(schema);
}

static void record_machine(const char *folder, const struct machine *machine, unsigned short seed,
			   unsigned int keep_one_in)
{
	static const char *const names[] = { "events_0", "frequency_0" };
	static struct recorder recorder;

	memset(&recorder, 0, sizeof(recorder));
	recorder.keep_one_in = keep_one_in;
	recorder.model = (struct model){ .machine = *machine,
					 .on_anchor = recorder_on_anchor,
					 .on_sighting = recorder_on_sighting,
					 .on_packet_end = recorder_on_packet_end,
					 .on_event = recorder_on_event,
					 .on_report = recorder_on_report };
	recorder_describe(folder, machine);
	for (u32 channel = 0; channel < RUBATO_CHANNELS; channel++) {
		recorder.streams[channel].file = recorder_create(folder, names[channel]);
		recorder.streams[channel].header = (struct rubato_packet_header){
			RUBATO_PACKET_MAGIC, .channel = channel, .version = RUBATO_FORMAT_VERSION
		};
	}
	model_run(&recorder.model, seed);
	recorder_seal(&recorder.streams[RUBATO_CHANNEL_FREQUENCY], &recorder.model.last, 0, true);
	for (u32 channel = 0; channel < RUBATO_CHANNELS; channel++) {
		recorder_seal(&recorder.streams[channel], &recorder.model.last,
			      RUBATO_PACKET_CLOSING, true);
		if (fclose(recorder.streams[channel].file))
			err(1, "%s", names[channel]);
	}
}

#endif
