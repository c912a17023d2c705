/* SPDX-License-Identifier: MIT */
/* The stored form of a log. docs/log-format.md is the specification. */
#ifndef RUBATO_COMMON_LOG_LAYOUT_H
#define RUBATO_COMMON_LOG_LAYOUT_H

#include "common/types.h"

#define RUBATO_LOG_MAGIC "\x89RBTLOG\n"
#define RUBATO_LOG_VERSION 1

#define RUBATO_LOG_SLOTS 2032
#define RUBATO_LOG_BLOCK_MAX (1U << 24) /* bytes of records, and so of one message */

/* Written strictly forward: nothing follows `checksum` but blocks. */
#define RUBATO_LOG_STREAM (1U << 0)

/* Where one thread at a time keeps its buffer. */
struct rubato_log_slot {
	u64 unused;
	u64 offset; /* of the buffer in the file, or 0 */
};

struct rubato_log_header {
	char magic[8];
	u16 version;
	u8 long_size; /* of the writer's long and pointers */
	u8 flags;
	u32 buffer_size; /* with its block header */
	u64 id; /* random, and repeated in every block */
	u64 ring_size; /* 0 if the log grows */
	u64 start_ns;
	s64 wall_offset_ns; /* CLOCK_REALTIME less CLOCK_BOOTTIME, at the start */
	char boot_id[40];
	char host[64];
	char kernel[64];
	u64 checksum;

	u64 end; /* the position of the next block */
	u64 written; /* messages in the sealed blocks whose write has ended */
	u64 lost;
	u64 removed; /* messages that came before the file was truncated or deleted */
	struct rubato_log_slot slots[RUBATO_LOG_SLOTS];
};

#define RUBATO_LOG_STREAM_HEADER offsetof(struct rubato_log_header, end)

#define RUBATO_LOG_SEALED 0x4b4c42f1U
#define RUBATO_LOG_BUFFER 0x465542f1U /* a thread may still add to it */

#define RUBATO_LOG_NO_SLOT 0xffffffffU

/* Records follow, padded to a multiple of 8 bytes. */
struct rubato_log_block {
	u32 magic;
	u32 slot;
	u64 id;
	u64 position;
	u64 sequence; /* within the slot. Of two blocks with the same, the longer extends the other */
	u64 fill; /* messages << 32 | bytes of records */
	u64 lost; /* by the whole log, before this block began */
	u64 begin_ns;
	u64 end_ns; /* no message is later; all ones if unknown */
	s32 pid;
	s32 tid;
	char comm[16];
	u64 checksum; /* of a buffer: its checkpoint */
};

static_assert(RUBATO_LOG_STREAM_HEADER == 224, "stored layout");
static_assert(sizeof(struct rubato_log_header) == 32768, "stored layout");
static_assert(sizeof(struct rubato_log_block) == 96, "stored layout");

#define RUBATO_LOG_ONE_MESSAGE (1ULL << 32)

static inline u32 rubato_log_padded(u32 size)
{
	return (size + 7) & ~7U;
}

/* A record starts with one word: an id, and above it nanoseconds since the last stated time. */
#define RUBATO_LOG_ID_BITS 14
#define RUBATO_LOG_IDS (1U << RUBATO_LOG_ID_BITS)
#define RUBATO_LOG_STAMP_RANGE (1U << (32 - RUBATO_LOG_ID_BITS))

enum rubato_log_id {
	RUBATO_LOG_ID_TIME = 1, /* u64: CLOCK_BOOTTIME */
	RUBATO_LOG_ID_SITE,
	RUBATO_LOG_ID_FIRST_MESSAGE = 16
};

/* Says what an id means in the rest of its block. The file's name and the format follow. */
struct rubato_log_site_record {
	u16 id;
	u8 level;
	u32 line;
} __packed;

/*
 * A span's beginning or end, an instant, a counter's value or one thread's loss is a message whose
 * site has the line RUBATO_LOG_MARK_LINE + its kind. Its name is the site's file, and then its
 * string if it has one. Its value comes before that.
 */
enum rubato_log_mark {
	RUBATO_LOG_BEGIN,
	RUBATO_LOG_END,
	RUBATO_LOG_INSTANT,
	RUBATO_LOG_COUNTER,
	RUBATO_LOG_LOST,
	RUBATO_LOG_MARKS
};

#define RUBATO_LOG_MARK_LINE 0x80000000U
#define RUBATO_LOG_NAME_MAX 255 /* a longer one is cut */

static inline bool rubato_log_mark_has_value(unsigned int kind)
{
	return kind == RUBATO_LOG_COUNTER || kind == RUBATO_LOG_LOST;
}

/* Of one whose name is an argument. */
static inline const char *rubato_log_mark_format(unsigned int kind)
{
	return rubato_log_mark_has_value(kind) ? "%lld%s" : "%s";
}

/* The value is (high + low / 2^64) * 2^(exponent - 64), whatever the writer's long double is. */
#define RUBATO_LOG_NEGATIVE (1U << 0)
#define RUBATO_LOG_INFINITE (1U << 1)
#define RUBATO_LOG_NAN (1U << 2)
struct rubato_log_long_double {
	u64 high;
	u64 low;
	s16 exponent;
	u8 flags;
} __packed;

/* Fletcher's two sums over 64-bit words: one cycle for eight bytes. */
struct rubato_log_sum {
	u64 plain, weighted;
};

static inline void rubato_log_sum_add(struct rubato_log_sum *sum, const void *bytes, size_t size)
{
	u64 plain = sum->plain, weighted = sum->weighted;

#pragma GCC unroll 4
	for (size_t at = 0; at < size; at += sizeof(u64)) {
		u64 word;

		memcpy(&word, (const u8 *)bytes + at, sizeof(word));
		plain += word;
		weighted += plain;
	}
	*sum = (struct rubato_log_sum){ plain, weighted };
}

static inline u64 rubato_log_sum_end(const struct rubato_log_sum *sum)
{
	return sum->plain ^ (sum->weighted << 32 | sum->weighted >> 32);
}

static inline u64 rubato_log_header_checksum(const struct rubato_log_header *header)
{
	struct rubato_log_sum sum = { 0 };

	rubato_log_sum_add(&sum, header, offsetof(struct rubato_log_header, checksum));
	return rubato_log_sum_end(&sum);
}

/* The sums of a block's first records, from which later sums can go on. Start it as { 0 }. */
struct rubato_log_progress {
	struct rubato_log_sum sum;
	u32 size;
};

/* Goes on to the last whole word of `size` bytes, and returns the sums with the header in front. */
static inline struct rubato_log_sum rubato_log_block_sum(const struct rubato_log_block *block,
							 const void *records, u32 size,
							 struct rubato_log_progress *progress)
{
	struct rubato_log_sum sum = { 0 };
	u32 whole = size & ~7U;

	rubato_log_sum_add(&progress->sum, (const u8 *)records + progress->size,
			   whole - progress->size);
	progress->size = whole;
	rubato_log_sum_add(&sum, block, offsetof(struct rubato_log_block, checksum));
	sum.weighted += whole / sizeof(u64) * sum.plain + progress->sum.weighted;
	sum.plain += progress->sum.plain;
	return sum;
}

/* `done` is NULL, or has some of the records. */
static inline u64 rubato_log_block_checksum(const struct rubato_log_block *block,
					    const void *records,
					    const struct rubato_log_progress *done)
{
	struct rubato_log_progress progress = done ? *done : (struct rubato_log_progress){ 0 };
	u32 size = rubato_log_padded((u32)block->fill);
	struct rubato_log_sum sum = rubato_log_block_sum(block, records, size, &progress);

	return rubato_log_sum_end(&sum);
}

/* A checkpoint vouches for a buffer's header and first bytes: a hash, this bit, and how many. */
#define RUBATO_LOG_CHECKPOINT (1U << 31)

static inline u32 rubato_log_checkpoint_size(u64 checkpoint)
{
	return checkpoint & (RUBATO_LOG_CHECKPOINT - 1);
}

static inline u64 rubato_log_checkpoint(const struct rubato_log_block *block, const void *records,
					u32 size, struct rubato_log_progress *progress)
{
	struct rubato_log_block header = *block;
	struct rubato_log_sum sum;
	u64 rest = 0, hash;

	header.fill = size;
	sum = rubato_log_block_sum(&header, records, size, progress);
	memcpy(&rest, (const u8 *)records + progress->size, size - progress->size);
	rubato_log_sum_add(&sum, &rest, sizeof(rest));
	hash = sum.plain * 0x9e3779b97f4a7c15ULL + sum.weighted * 0xc2b2ae3d27d4eb4eULL;
	return hash >> 32 << 32 | RUBATO_LOG_CHECKPOINT | size;
}

#endif
