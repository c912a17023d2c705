// SPDX-License-Identifier: MIT
#include "consumer/present/export/sieve.h"

#include <sys/param.h>

struct copy {
	u8 *at;
	u64 counter; /* of the last record */
	bool context_due;
	s32 tid;
};

static void want(const struct rubato_item *item, u32 ticket, struct late_paths *wanted)
{
	u8 record[sizeof(struct rubato_late_path_record) + 1] = { 0 };

	memcpy(record, &ticket, sizeof(ticket));
	if (ticket)
		late_paths_add(wanted, item->stream->recording, record);
}

void sieve_want_paths(const struct rubato_item *item, struct late_paths *wanted)
{
	struct rubato_item attached;

	if (item->type->class->id == RUBATO_ID_LATE_PATH)
		want(item, record_word(item->payload), wanted);
	for (u32 offset = 0; item_next_attached(item, &offset, &attached);)
		if (attached.type->class->id == RUBATO_ID_UNREAD_PATH)
			want(item,
			     ((const struct rubato_unread_path_record *)attached.payload)->ticket,
			     wanted);
}

static void put(struct copy *copy, u32 id, u64 counter, const void *payload, size_t size)
{
	if (id == RUBATO_ID_ANCHOR || id >= RUBATO_ID_WIDE ||
	    counter - copy->counter >= RUBATO_STAMP_RANGE)
		copy->at = rubato_record_put_wide(copy->at, id, counter);
	else
		copy->at = rubato_record_put_short(copy->at, id, counter);
	copy->at = mempcpy(copy->at, payload, size);
	copy->counter = counter;
}

static void note_context(struct copy *copy, const struct record *record, bool kept)
{
	const struct rubato_item item = { .type = record->type,
					  .payload = record->payload,
					  .size = record->size };

	if (record->id == RUBATO_ID_CONTEXT)
		copy->tid = record_word(record->payload);
	else if (record->type->sets_context)
		copy->tid = field_number(&item, record->type->class->context_index);
	else
		return;
	copy->context_due = !kept;
}

static bool claim_path(const struct packet_cursor *cursor, const struct record *record,
		       struct late_paths *wanted)
{
	struct late_path *path = late_paths_find(wanted, cursor->stream->recording,
						 record_word(record->payload));

	if (path)
		late_paths_remove(wanted, path);
	return path;
}

int sieve_packet(struct packet_cursor *cursor, const u8 *marks, struct late_paths *wanted,
		 struct rubato_packet_header *header)
{
	struct copy copy = { (u8 *)(header + 1), cursor->counter };
	struct record record;
	bool worthwhile = false;
	u32 position = 0;
	int ret;

	*header = cursor->header;
	header->events = 0;
	while ((ret = packet_next(cursor, &record)) > 0) {
		bool is_event = record.id >= RUBATO_ID_FIRST_EVENT, shown = false, kept;

		if (is_event && position < cursor->header.events)
			shown = marks && isset(marks, position);
		else if (record.id == RUBATO_ID_LATE_PATH)
			shown = claim_path(cursor, &record, wanted);
		kept = shown || (!is_event && record.id != RUBATO_ID_LATE_PATH &&
				 record.id != RUBATO_ID_CONTEXT);
		if (shown && copy.context_due)
			put(&copy, RUBATO_ID_CONTEXT, cursor->counter, &copy.tid, sizeof(copy.tid));
		if (kept)
			put(&copy, record.id, cursor->counter, record.payload,
			    record.size + record.attached_size);
		copy.context_due &= !shown;
		note_context(&copy, &record, kept);
		position += is_event;
		header->events += is_event && shown;
		worthwhile |= shown;
	}
	if (copy.at - (u8 *)header > RUBATO_SUBBUF_MAX)
		return -EFBIG;
	rubato_packet_set_size(header, copy.at - (u8 *)header);
	return ret ?: worthwhile;
}
