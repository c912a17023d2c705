// SPDX-License-Identifier: MIT
/* Events with their fields and stacks, as `rubato print` shows them. They come from the trace itself. */
#include "consumer/present/page/answer/answer.h"
#include "consumer/present/text/printer.h"

#define EVENT_BYTES 10 /* what an event costs beside its lines */
#define LINE_BYTES 3
#define LINE_MAX_BYTES 4096

struct transcript {
	struct data *data;
	struct outbuf text; /* of one event */
	struct printer *printer;
	struct map lines; /* each once */
	size_t bytes; /* of this excerpt */
};

static void cleanup_transcript(struct transcript *transcript)
{
	printer_free(transcript->printer);
	outbuf_release(&transcript->text);
	map_release(&transcript->lines);
}

static void put_line(struct transcript *transcript, const char *line, size_t length)
{
	u32 count = transcript->lines.count;
	struct map_entry *entry = map_add(&transcript->lines, line, MIN(length, LINE_MAX_BYTES));

	if (!entry) {
		data_fail(transcript->data, -ENOMEM);
		return;
	}
	transcript->bytes += LINE_BYTES + (entry->number == count ? entry->size : 0);
	data_pack(transcript->data, entry->number + 1);
}

/* The time since the last; one more than its error, its CPU, its tid and each of its lines; and 0. */
static void put_event(struct transcript *transcript, const struct rubato_item *event, u64 since)
{
	struct data *data = transcript->data;
	const char *at, *end, *line_end;

	transcript->text.length = 0;
	data_fail(data, printer_put(transcript->printer, event));
	if (data->json->out->failure)
		return;
	data_pack(data, event->stamp.time - since);
	data_pack(data, event->stamp.error + 1);
	data_pack(data, (u32)event->cpu + 1);
	data_pack(data, (u32)event->task->tid + 1);
	transcript->bytes += EVENT_BYTES;

	/* Without their times, many lines are the same. */
	end = transcript->text.data + transcript->text.length;
	at = memchr(transcript->text.data, '[', transcript->text.length);
	for (; at && (line_end = memchr(at, '\n', end - at)); at = line_end + 1)
		put_line(transcript, at, line_end - at);
	data_pack(data, 0);
}

/* Returns the time before which it has given all. */
static u64 put_events(struct transcript *transcript, struct rubato_reader *reader,
		      const struct excerpt *excerpt, u64 time)
{
	const struct rubato_item *item;
	int ret;

	transcript->bytes = 0;
	while ((ret = rubato_reader_next(reader, &item)) > 0) {
		if (item->kind != RUBATO_ITEM_EVENT || item->stamp.time < time)
			continue;
		if (transcript->bytes > excerpt->bytes)
			return item->stamp.time;
		put_event(transcript, item, time);
		time = item->stamp.time;
	}
	data_fail(transcript->data, ret);
	return excerpt->to + 1;
}

static void put_excerpt(struct transcript *transcript, const struct rubato_trace *trace,
			const struct excerpt *excerpt)
{
	static char events[] = "*", frequency[] = "frequency:*", *globs[] = { events, frequency };
	struct data *data = transcript->data;
	const struct rubato_selection selection = { .events = { globs, ARRAY_SIZE(globs) },
						    .since = MAX(excerpt->from, data->origin),
						    .until = excerpt->to,
						    .has_until = true };
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	u64 before;

	if (reader_new(trace, &selection, NULL, &reader)) {
		data_fail(data, -ENOMEM);
		return;
	}
	json_open(data->json, NULL, '{');
	data_time(data, "from", selection.since);
	json_open(data->json, "list", '"');
	before = put_events(transcript, reader, excerpt, selection.since);
	json_close(data->json, '"');
	data_time(data, "before", before);
	json_close(data->json, '}');
}

void answer_events(struct data *data, const struct rubato_trace *trace,
		   const struct excerpt *excerpts, size_t count)
{
	CLEANUP(transcript) struct transcript transcript = { data, { .fd = -1 } };

	transcript.printer = printer_new(PRINTER_TEXT, &transcript.text);
	if (!transcript.printer) {
		data_fail(data, -ENOMEM);
		return;
	}
	json_open(data->json, "events", '{');
	json_open(data->json, "excerpts", '[');
	for (size_t i = 0; i < count; i++)
		put_excerpt(&transcript, trace, &excerpts[i]);
	json_close(data->json, ']');
	json_open(data->json, "lines", '[');
	for (u32 i = 0; i < transcript.lines.count; i++)
		json_bytes(data->json, NULL, transcript.lines.entries[i]->key,
			   transcript.lines.entries[i]->size);
	json_close(data->json, ']');
	json_close(data->json, '}');
}
