/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The layout of a packet, in a sub-buffer and on disk alike: a header, then records with no
 * padding between them. docs/format.md is the specification.
 */
#ifndef RUBATO_COMMON_PACKET_H
#define RUBATO_COMMON_PACKET_H

#include "common/stack.h"
#include "common/types.h"

#define RUBATO_FORMAT_VERSION 1
#define RUBATO_PACKET_MAGIC 0xc1fc1fc1U /* CTF's */
#define RUBATO_UUID_SIZE 16

#define RUBATO_SUBBUF_MIN (1U << 12)
#define RUBATO_SUBBUF_MAX (1U << 26)

enum rubato_channel {
	RUBATO_CHANNEL_EVENTS,
	RUBATO_CHANNEL_FREQUENCY,
	RUBATO_CHANNELS
};

/* The counter may have stopped or jumped since the ring's previous anchor. */
#define RUBATO_ANCHOR_BREAK (1U << 0)
/* Changes are announced beforehand, so khz holds for every event up to the next anchor. */
#define RUBATO_ANCHOR_FIRM (1U << 1)
/* khz was not reported: it is the average that was last measured. */
#define RUBATO_ANCHOR_MEASURED (1U << 2)

/* As an anchor's uncertainty: the kernel's clocks were suspended, and lag by an unknown time. */
#define RUBATO_UNCERTAINTY_UNKNOWN 0xffffffffU

/* Ties a counter value to the kernel's clocks. */
struct rubato_anchor {
	u64 counter; /* extended to 64 bits; never decreases in a stream */
	u64 boot_ns; /* CLOCK_BOOTTIME */
	u64 raw_ns; /* CLOCK_MONOTONIC_RAW */
	u32 uncertainty_ns; /* of both, either way */
	u32 khz; /* the CPU's frequency as last reported, 0 if unknown */
	u32 flags;
} __packed;

/* An empty packet that opens or closes a stream in a chunk, to state the counts there. */
#define RUBATO_PACKET_OPENING (1U << 0)
#define RUBATO_PACKET_CLOSING (1U << 1)
/* With OPENING: the `written` events before it were overwritten, not kept in another chunk. */
#define RUBATO_PACKET_OVERWRITTEN (1U << 2)
/* Copied while still open. A later copy with the same sequence number extends this one. */
#define RUBATO_PACKET_PARTIAL (1U << 3)

struct rubato_packet_header {
	u32 magic;
	u8 uuid[RUBATO_UUID_SIZE];
	u32 channel; /* CTF's stream_id; its packet context starts after this */
	u16 version;
	u16 flags;
	u32 cpu;
	u32 content_bits; /* header included */
	u32 packet_bits; /* the same: packets are stored unpadded */
	u64 sequence; /* from 1; an empty packet repeats that of the packet before it */
	u64 lost; /* events that this ring dropped before the packet began */
	u64 written; /* events that this ring took, up to the packet's end */
	u32 events; /* in this packet, bookkeeping records apart */
	u32 checksum; /* of this header */
	struct rubato_anchor begin;
	struct rubato_anchor end;
} __packed;

static_assert(sizeof(struct rubato_anchor) == 36, "stored layout");
static_assert(sizeof(struct rubato_packet_header) == 144, "stored layout");
static_assert(offsetof(struct rubato_packet_header, begin) == 72, "stored layout");

static inline u32 rubato_packet_size(const struct rubato_packet_header *header)
{
	return header->packet_bits / 8;
}

static inline void rubato_packet_set_size(struct rubato_packet_header *header, u32 size)
{
	header->content_bits = size * 8;
	header->packet_bits = size * 8;
}

/* FNV-1a over the header's 32-bit words, the checksum's own taken as zero. */
static inline u32 rubato_packet_checksum(const struct rubato_packet_header *header)
{
	u32 sum = 0x811c9dc5;

	for (size_t at = 0; at < sizeof(*header); at += sizeof(u32)) {
		u32 word = 0;

		if (at != offsetof(struct rubato_packet_header, checksum))
			memcpy(&word, (const u8 *)header + at, sizeof(word));
		sum = (sum ^ word) * 0x01000193;
	}
	return sum;
}

/*
 * A record starts with one word: its id in the low 12 bits and the counter's low 20 bits above.
 * The full value is the first one, from the previous record's on, that ends in those bits. The
 * packet's begin anchor stands in for the record before the first.
 *
 * The id RUBATO_ID_WIDE escapes: the 20 bits are then the real id, and the whole counter follows.
 */
#define RUBATO_ID_BITS 12
#define RUBATO_STAMP_BITS 20
#define RUBATO_STAMP_RANGE (1U << RUBATO_STAMP_BITS)
#define RUBATO_ID_WIDE ((1U << RUBATO_ID_BITS) - 1)
#define RUBATO_ID_MAX (RUBATO_STAMP_RANGE - 1)
#define RUBATO_SHORT_HEADER 4U
#define RUBATO_WIDE_HEADER 12U

/* Both return where the payload goes. */
static inline u8 *rubato_record_put_short(u8 *at, u32 id, u64 counter)
{
	u32 word = id | (u32)counter << RUBATO_ID_BITS;

	memcpy(at, &word, sizeof(word));
	return at + RUBATO_SHORT_HEADER;
}

static inline u8 *rubato_record_put_wide(u8 *at, u32 id, u64 counter)
{
	u32 word = RUBATO_ID_WIDE | id << RUBATO_ID_BITS;

	memcpy(at, &word, sizeof(word));
	memcpy(at + sizeof(word), &counter, sizeof(counter));
	return at + RUBATO_WIDE_HEADER;
}

/* Ids with a fixed meaning. User space gives out the rest, and the schema describes them all. */
enum rubato_id {
	/* Bookkeeping, which no count includes. Zero is no record's id. */
	RUBATO_ID_ANCHOR = 1,
	RUBATO_ID_TASK,
	RUBATO_ID_CONTEXT,
	RUBATO_ID_LATE_PATH,
	RUBATO_ID_CGROUP,
	RUBATO_ID_FRAMES,
	RUBATO_ID_SIGHTING,

	/* Bookkeeping attached to the event before it: the same reservation, the same counter. */
	RUBATO_ID_FIRST_ATTACHED = 16,
	RUBATO_ID_UNREAD_PATH = RUBATO_ID_FIRST_ATTACHED,
	RUBATO_ID_KERNEL_STACK,
	RUBATO_ID_USER_STACK,
	RUBATO_ID_STACK_ORIGIN,
	RUBATO_ID_SHARED_STACK,

	/* Events of the frequency channel. */
	RUBATO_ID_FIRST_EVENT = 32,
	RUBATO_ID_FREQUENCY_STATE = RUBATO_ID_FIRST_EVENT,
	RUBATO_ID_FREQUENCY_CHANGE,
	RUBATO_ID_FREQUENCY_LIMITS,
	RUBATO_ID_FREQUENCY_AVERAGE,
	RUBATO_ID_HOTPLUG,
	RUBATO_ID_SUSPEND,
	RUBATO_ID_WALL_CLOCK,
	RUBATO_ID_PAUSE,
	RUBATO_ID_INCOMPLETE,
	RUBATO_ID_INCOMPLETE_SO_FAR,
	RUBATO_ID_FREQUENCY_POLICY = 42,
	RUBATO_ID_FREQUENCY_MEASURED,

	/* Events that go into every running trace. */
	RUBATO_ID_MARK = 48,
	RUBATO_ID_VALUE,
	RUBATO_ID_PRINTK,

	/* Follows the event that fired a trigger. */
	RUBATO_ID_TRIGGER = 56,

	RUBATO_ID_FIRST_FREE = 64
};

/* RUBATO_ID_ANCHOR always has a wide header, whose counter is the start of a rubato_anchor. */
#define RUBATO_ANCHOR_RECORD (sizeof(u32) + sizeof(struct rubato_anchor))

/* Between two anchors, ties the counter value in its header to the raw clock alone. */
struct rubato_sighting_record {
	u32 raw_ns; /* the low bits; it is within 2^31 ns of the anchor before it */
	u16 uncertainty_ns; /* either way */
} __packed;

#define RUBATO_COMM_SIZE 16

/* Names a task, before any record of the packet refers to it and again when it has changed. */
struct rubato_task_record {
	s32 tid;
	s32 pid;
	u64 start_ns; /* tells apart the tasks that have had this tid */
	u64 cgroup; /* id in the unified hierarchy, which is its folder's inode number */
	char comm[RUBATO_COMM_SIZE]; /* padded with NULs */
} __packed;

/* Longer cgroup paths are cut to this, with the NUL. */
#define RUBATO_CGROUP_PATH_MAX 512

/* Gives the path of a named task's cgroup, unless that is the root or the packet has given it. */
struct rubato_cgroup_record {
	u64 id;
	char path[];
} __packed;

/* The thread of the records that follow. sched_switch sets it too, to next_pid. */
struct rubato_context_record {
	s32 tid;
} __packed;

/* A path argument of the event was not in memory, and is stored as the empty string. */
struct rubato_unread_path_record {
	u8 argument; /* from 0 */
	u32 ticket; /* of the late path to expect, or 0 for none */
	u64 address;
} __packed;

/* An unread path, read when the call ended: in the same task, perhaps on another CPU. */
struct rubato_late_path_record {
	u32 ticket;
	char path[];
} __packed;

#endif
