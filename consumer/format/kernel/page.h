/* SPDX-License-Identifier: MIT */
/*
 * Walks a page of the kernel's ring buffer, as trace_pipe_raw gives it and a .dat file stores it.
 * Any bytes are safe. libtraceevent's walker trusts them, and takes several times as long.
 */
#ifndef RUBATO_KERNEL_PAGE_H
#define RUBATO_KERNEL_PAGE_H

#include <byteswap.h>
#include <stdint.h>

#include "common/types.h"

/* So many bytes after a record must be readable, because fields are moved in whole words. */
#define KERNEL_RECORD_SLACK 8

/* The fields that every record starts with. */
struct kernel_common {
	u16 type;
	u8 flags;
	u8 preempt_count;
	s32 pid;
} __packed;

struct kernel_record {
	u64 time; /* by the trace's clock */
	const u8 *data;
	u32 size; /* with a kernel_common at the least */
};

#define PAGE_LOST_UNKNOWN (~0ULL)

struct kernel_page {
	const u8 *at;
	const u8 *end;
	u64 time;
	u64 lost; /* events just before this page; PAGE_LOST_UNKNOWN if it does not say how many */
	bool damaged; /* the walk has ended early */
};

enum {
	PAGE_KIND_LONG, /* a word with the size follows. Up to 28, the kind is the size in words */
	PAGE_KIND_PADDING = 29,
	PAGE_KIND_LONG_DELTA,
	PAGE_KIND_TIME
};

#define PAGE_DELTA_BITS 27
#define PAGE_TIME_BITS 59

static __always_inline u32 page_u32(const u8 *at, bool big_endian)
{
	u32 value;

	memcpy(&value, at, sizeof(value));
	return big_endian ? bswap_32(value) : value;
}

static inline u64 page_word(const u8 *at, size_t word, bool big_endian)
{
	u64 value;

	if (word == sizeof(u32))
		return page_u32(at, big_endian);
	memcpy(&value, at, sizeof(value));
	return big_endian ? bswap_64(value) : value;
}

/* `word` is the size of the kernel's long. Returns false, with an empty walk, if it is no page. */
static inline bool page_open(struct kernel_page *page, const u8 *data, size_t size, size_t word,
			     bool big_endian)
{
	const u32 has_lost = 1U << 31, counts_lost = 1U << 30;
	size_t header = sizeof(u64) + word;
	u32 commit, used;

	*page = (struct kernel_page){ data, data, .damaged = true };
	if (size < header)
		return false;
	commit = page_word(data + sizeof(u64), word, big_endian);
	used = commit & ~(has_lost | counts_lost);
	if (used > size - header)
		return false;
	*page = (struct kernel_page){ data + header, data + header + used,
				      page_word(data, sizeof(u64), big_endian) };
	if (!(commit & has_lost))
		return true;
	page->lost = PAGE_LOST_UNKNOWN;
	if (commit & counts_lost && size - header - used >= word)
		page->lost = page_word(page->end, word, big_endian);
	return true;
}

/* Returns the size of an entry that is not a short record, or 0 if nothing more follows. */
static inline u32 page_take_other(struct kernel_page *page, u32 kind, u32 delta, u32 second)
{
	const u64 top = ~0ULL << PAGE_TIME_BITS;
	u64 wide = (u64)second << PAGE_DELTA_BITS | delta;

	if (kind == PAGE_KIND_TIME) {
		page->time = (page->time & top) | wide;
		return 2 * sizeof(u32);
	}
	if (kind == PAGE_KIND_LONG_DELTA) {
		page->time += wide;
		return 2 * sizeof(u32);
	}
	page->time += delta;
	return second < (1U << 30) ? (second + 2 * sizeof(u32) - 1) & ~(sizeof(u32) - 1) : 0;
}

/*
 * For a tight loop over a little-endian page. `at` is below `end`, and `time` is that of the record
 * before. Returns false unless a sound record of the short kind lies there.
 */
static __always_inline bool page_peek_short(const u8 *at, const u8 *end, u64 time,
					    struct kernel_record *record)
{
	u32 head = page_u32(at, false), kind = head & 31;

	*record = (struct kernel_record){ time + (head >> 5), at + sizeof(head),
					  kind * sizeof(u32) };
	return kind - 2 < PAGE_KIND_PADDING - 2 &&
	       record->size + sizeof(head) <= (size_t)(end - at);
}

/* Returns false at the page's end. */
static __always_inline bool page_next(struct kernel_page *page, struct kernel_record *record,
				      bool big_endian)
{
	const u32 delta_mask = (1U << PAGE_DELTA_BITS) - 1;
	size_t room;

	while ((room = page->end - page->at) >= 2 * sizeof(u32)) {
		const u8 *at = page->at;
		u32 head = page_u32(at, big_endian);
		u32 kind = big_endian ? head >> PAGE_DELTA_BITS : head & 31;
		u32 delta = big_endian ? head & delta_mask : head >> 5;
		u32 size = (kind + 1) * sizeof(u32), skip = sizeof(u32);

		if (likely(kind - 2 < PAGE_KIND_PADDING - 2)) {
			page->time += delta;
		} else {
			if (kind == PAGE_KIND_PADDING && !delta)
				return false;
			size = page_take_other(page, kind, delta, page_u32(at + skip, big_endian));
			skip += sizeof(u32);
			if (kind < PAGE_KIND_PADDING &&
			    (kind || size < skip + sizeof(struct kernel_common)))
				size = 0;
			page->damaged = size < skip || size > room;
			if (page->damaged)
				return false;
		}
		if (unlikely(size > room)) {
			page->damaged = true;
			return false;
		}
		page->at += size;
		if (likely(kind < PAGE_KIND_PADDING)) {
			*record = (struct kernel_record){ page->time, at + skip, size - skip };
			return true;
		}
	}
	return false;
}

#endif
