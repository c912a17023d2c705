/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What leads a reader of physical memory to a trace, with no symbols and no help from the kernel.
 * The layout is the same on every architecture. docs/crash.md is the specification.
 */
#ifndef RUBATO_COMMON_ROOT_H
#define RUBATO_COMMON_ROOT_H

#include "common/packet.h"

#define RUBATO_ROOT_MAGIC 0xe56f746162755289ULL /* "\x89Rubato\xe5" */
#define RUBATO_ROOT_VERSION 1

/*
 * Each trace has one, at the start of a page of its own. The magic is written last, and is wiped
 * before anything that the root points to is freed. Every version starts with the first four
 * fields.
 */
struct rubato_root {
	u64 magic;
	u64 physical; /* its own address, which tells it from a copy */
	u64 virtual; /* only the boot that made it maps this address to it */
	u32 version;
	u32 page_size;
	u8 uuid[RUBATO_UUID_SIZE];
	u64 rings; /* an area that holds an array of rubato_root_ring */
	u64 checksum;
	u64 schema; /* an area that holds the schema blob, or 0; it changes in one store */
};

/*
 * An AREA is a run of bytes in scattered pages. It is named by the page frame number of the first
 * of a chain of these lists, each of which fills a page.
 */
struct rubato_root_list {
	u64 next; /* a frame number, or 0 */
	u64 size; /* of the whole area, in bytes */
	u64 frames[];
};

struct rubato_root_ring {
	u64 state; /* the physical address of its rubato_ring_state */
	u64 data; /* an area */
	u32 channel;
	u32 cpu;
};

static_assert(sizeof(struct rubato_root) == 72, "read from crash dumps");
static_assert(sizeof(struct rubato_root_list) == 16, "read from crash dumps");
static_assert(sizeof(struct rubato_root_ring) == 24, "read from crash dumps");

static inline u32 rubato_root_list_capacity(u32 page_size)
{
	return (page_size - sizeof(struct rubato_root_list)) / sizeof(u64);
}

/* FNV-1a over the bytes between the magic and the checksum. */
static inline u64 rubato_root_checksum(const struct rubato_root *root)
{
	u64 sum = 0xcbf29ce484222325ULL;

	for (size_t at = sizeof(root->magic); at < offsetof(struct rubato_root, checksum); at++)
		sum = (sum ^ ((const u8 *)root)[at]) * 0x100000001b3ULL;
	return sum;
}

#endif
