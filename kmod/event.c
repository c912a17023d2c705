// SPDX-License-Identifier: GPL-2.0-only
/* The general way into a ring: any record, any counter, any context. */
#include "event.h"

static u32 payload_size(const struct rubato_record *record)
{
	return record->size + (record->text ? record->text_length + 1 : 0);
}

static u8 *put_payload(u8 *at, const struct rubato_record *record)
{
	memcpy(at, record->data, record->size);
	at += record->size;
	if (record->text) {
		memcpy(at, record->text, record->text_length);
		at += record->text_length;
		*at++ = '\0';
	}
	return at;
}

bool rubato_records_write(struct rubato_cpu_ring *ring, const struct rubato_record *records,
			  unsigned int count, const struct task_struct *other, bool switches)
{
	struct rubato_claim claim = { records->id, payload_size(records), other, switches };
	struct rubato_slot slot;
	unsigned int i;
	u8 *at;

	for (i = 1; i < count; i++)
		claim.size += RUBATO_SHORT_HEADER + payload_size(&records[i]);
	if (!rubato_ring_reserve(&ring->ring, &claim, &slot))
		return false;

	at = put_payload(slot.payload, records);
	for (i = 1; i < count; i++)
		at = put_payload(rubato_record_put_short(at, records[i].id, slot.counter),
				 &records[i]);
	rubato_ring_commit(&ring->ring, &slot);
	return true;
}

static void write_if_running(const struct rubato_event *event, const struct rubato_record *record,
			     const struct task_struct *other, bool switches)
{
	struct rubato_cpu_ring *ring;

	preempt_disable_notrace();
	ring = __this_cpu_read(event->cpus->active);
	if (ring)
		rubato_records_write(ring, record, 1, other, switches);
	preempt_enable_notrace();
}

void rubato_event_write(const struct rubato_event *event, const void *data, u32 size,
			const struct task_struct *other, bool switches)
{
	const struct rubato_record record = { event->id, size, data };

	write_if_running(event, &record, other, switches);
}

void rubato_event_write_text(const struct rubato_event *event, const void *data, u32 size,
			     const char *text, u32 text_max)
{
	const struct rubato_record record = { event->id, size, data, text,
					      strnlen(text, text_max) };

	write_if_running(event, &record, NULL, false);
}
