/* SPDX-License-Identifier: MIT */
/* Checks one ring's packets of self-checking records, and aborts at the first fault. */
#ifndef RUBATO_TESTS_RING_CHECK_H
#define RUBATO_TESTS_RING_CHECK_H

#include <stdio.h>
#include <stdlib.h>

#include "common/packet.h"
#include "common/payload.h"
#include "tests/ring/pattern.h"

#define CHECK(condition)                                                                    \
	do {                                                                                \
		if (!(condition)) {                                                         \
			fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition); \
			abort();                                                            \
		}                                                                           \
	} while (0)

/* A record like RUBATO_ID_VALUE under an id that needs a wide header. */
#define CHECK_ID_LONG 70000
/* Its payload is the tid that the context switches to. */
#define CHECK_ID_SWITCH 100
#define CHECK_TASKS_MAX 4096

struct checker {
	/* Of the last packet. */
	u64 sequence;
	u64 written;
	u64 lost;
	u64 counter;

	u64 recorded;
	u64 overwritten; /* in packets that were never seen */
	u64 skipped; /* numbers that are missing from a context's run */
	u64 next[PATTERN_CONTEXTS];
	u64 by_context[PATTERN_CONTEXTS];
	u64 anchors;
	u64 sightings;
};

struct packet_tasks {
	s32 context;
	s32 named[CHECK_TASKS_MAX];
	unsigned int count;
};

static bool check_named(const struct packet_tasks *tasks, s32 tid)
{
	for (unsigned int i = tasks->count; i > 0; i--)
		if (tasks->named[i - 1] == tid)
			return true;
	return false;
}

static size_t check_value(struct checker *checker, const u8 *at, size_t left, s32 tid)
{
	char name[PATTERN_NAME_SIZE];
	unsigned int context;
	size_t size;
	s64 value;

	CHECK(left > sizeof(value));
	memcpy(&value, at, sizeof(value));
	size = pattern_name(name, value) + 1;
	CHECK(left >= sizeof(value) + size && !memcmp(at + sizeof(value), name, size));

	context = (u64)value >> 56;
	CHECK(context < PATTERN_CONTEXTS && value == pattern_value(context, tid, (u32)value));
	CHECK((u32)value >= checker->next[context]);
	checker->skipped += (u32)value - checker->next[context];
	checker->next[context] = (u32)value + 1ULL;
	checker->by_context[context]++;
	return sizeof(value) + size;
}

static size_t check_payload(struct checker *checker, struct packet_tasks *tasks, u32 id,
			    u64 counter, const u8 *at, size_t left)
{
	switch (id) {
	case RUBATO_ID_SIGHTING:
		/* Only tests/ring/host.h writes these, and its raw clock is the counter. */
		CHECK(left >= sizeof(struct rubato_sighting_record));
		CHECK(((const struct rubato_sighting_record *)at)->raw_ns == (u32)counter);
		checker->sightings++;
		return sizeof(struct rubato_sighting_record);
	case RUBATO_ID_ANCHOR:
		checker->anchors++;
		return RUBATO_ANCHOR_RECORD - RUBATO_WIDE_HEADER;
	case RUBATO_ID_TASK:
		CHECK(left >= sizeof(struct rubato_task_record) && tasks->count < CHECK_TASKS_MAX);
		memcpy(&tasks->named[tasks->count++], at, sizeof(s32));
		return sizeof(struct rubato_task_record);
	case RUBATO_ID_CGROUP:
		CHECK(left > sizeof(u64) && at[sizeof(u64)] == '/');
		return sizeof(u64) + strnlen((const char *)at + sizeof(u64), left - sizeof(u64)) +
		       1;
	case RUBATO_ID_CONTEXT:
	case CHECK_ID_SWITCH:
		CHECK(left >= sizeof(s32));
		memcpy(&tasks->context, at, sizeof(s32));
		CHECK(check_named(tasks, tasks->context));
		return sizeof(s32);
	default:
		CHECK((id == RUBATO_ID_VALUE || id == CHECK_ID_LONG) && tasks->context >= 0);
		return check_value(checker, at, left, tasks->context);
	}
}

/* `records` is what follows the header. */
static void check_packet(struct checker *checker, const struct rubato_packet_header *header,
			 const u8 *records)
{
	const u8 *at = records, *end = records + rubato_packet_size(header) - sizeof(*header);
	struct packet_tasks tasks;
	u64 counter = header->begin.counter;
	u32 events = 0;

	CHECK(header->magic == RUBATO_PACKET_MAGIC);
	CHECK(header->checksum == rubato_packet_checksum(header));
	CHECK(header->sequence > checker->sequence && header->lost >= checker->lost);
	CHECK(header->written - header->events >= checker->written);
	CHECK(header->sequence > checker->sequence + 1 ||
	      header->written - header->events == checker->written);
	CHECK(counter >= checker->counter);

	tasks.context = -1;
	tasks.count = 0;
	while (at < end) {
		u64 last = counter;
		u32 word, id;

		memcpy(&word, at, sizeof(word));
		at += sizeof(word);
		id = word & RUBATO_ID_WIDE;
		if (id == RUBATO_ID_WIDE) {
			id = word >> RUBATO_ID_BITS;
			memcpy(&counter, at, sizeof(counter));
			at += sizeof(counter);
		} else {
			counter += ((word >> RUBATO_ID_BITS) - counter) % RUBATO_STAMP_RANGE;
		}
		CHECK(at <= end && counter >= last && counter <= header->end.counter);
		at += check_payload(checker, &tasks, id, counter, at, end - at);
		events += id >= RUBATO_ID_FIRST_EVENT;
	}
	CHECK(at == end && events == header->events);

	checker->recorded += events;
	checker->overwritten += header->written - events - checker->written;
	checker->sequence = header->sequence;
	checker->written = header->written;
	checker->lost = header->lost;
	checker->counter = header->end.counter;
}

#endif
