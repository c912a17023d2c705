/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A flight recorder in reserved RAM, as the next boot finds it. docs/reset.md is the specification.
 *
 *	| manifest, upwards | fill | ring | ring | ... | fill | manifest, downwards |
 *
 * Nothing in it is trusted: bits may have decayed, and stores may have died in a cache. The
 * MANIFEST says where the rings are, and holds the schema. Each ring has a CHECK for each
 * sub-buffer, which vouches for its bytes up to a position. The FILL shows whether the memory has
 * kept its contents.
 */
#ifndef RUBATO_COMMON_RESERVED_H
#define RUBATO_COMMON_RESERVED_H

#include "common/abi.h"

#define RUBATO_FEATURE_RESERVED (1ULL << 20)

#define RUBATO_RESERVED_MIN (1U << 16)
#define RUBATO_RESERVED_MAX (1U << 30)

/* Why the module will not use a region. */
enum rubato_refusal {
	RUBATO_REFUSAL_NONE,
	RUBATO_REFUSAL_MISSING, /* nothing is reserved for Rubato */
	RUBATO_REFUSAL_SYNTAX, /* of the parameter `memmap` */
	RUBATO_REFUSAL_SHAPE, /* it is not whole pages, or its size is out of bounds */
	RUBATO_REFUSAL_SYSTEM_RAM,
	RUBATO_REFUSAL_NOT_RAM, /* not RAM that memmap= has set aside */
	RUBATO_REFUSAL_DRIVER, /* another driver has it */
	RUBATO_REFUSAL_TRACE /* another descriptor or trace has it */
};

/*
 * On an unbound descriptor: takes the machine's region, unless it answers with a refusal. CREATE
 * then puts the trace there. That fails with EUCLEAN if the region holds a trace and has not been
 * cleared, and with ENOSPC if the rings do not fit; so does setting a schema that does not.
 */
#define RUBATO_IOC_CLAIM_RESERVED RUBATO_IOC(0x70)
struct rubato_claim_reserved {
	struct rubato_request request;
	u64 start; /* out: its physical address */
	u64 size; /* out */
	u32 refusal; /* out */
	u32 unproven; /* out: the caller must see that the firmware's map has it as RAM */
};

/* Between those two requests: copy the whole region, and wipe it. */
#define RUBATO_IOC_READ_RESERVED RUBATO_IOC(0x71)
struct rubato_read_reserved {
	struct rubato_request request;
	u64 address;
};
#define RUBATO_IOC_CLEAR_RESERVED RUBATO_IOC(0x72) /* takes a bare rubato_request */

#define RUBATO_RESERVED_MAGIC 0xe66f746162755289ULL /* "\x89Rubato\xe6" */
#define RUBATO_RESERVED_VERSION 1
#define RUBATO_MANIFEST_COPIES 2
/* It has both ones and zeros, since a cell may decay to either. */
#define RUBATO_RESERVED_FILL 0x5a
#define RUBATO_CHECK_NONE 0x5a5a5a5a5a5a5a5aULL

/* The manifest is cut into these. They, its magic and its version are the same in every version. */
struct rubato_manifest_block {
	u8 bytes[248];
	u32 edition; /* rises when the schema is replaced */
	u32 sum;
};

enum rubato_sum_kind {
	RUBATO_SUM_MIX,
	RUBATO_SUM_CRC32C /* without its inversions */
};

/* The rings follow it, in the order of CPU and then channel, and then the schema. */
struct rubato_manifest {
	u64 magic;
	u32 version;
	u32 sum_kind; /* of records */
	u8 uuid[RUBATO_UUID_SIZE];
	u32 size; /* of the region */
	u32 rings_start;
	u32 rings_end;
	u32 ring_count;
	u32 schema_size;
	u32 reserved;
};

struct rubato_manifest_ring {
	u32 channel;
	u32 cpu;
	struct rubato_geometry geometry;
	u32 state; /* these three are offsets in the region */
	u32 checklist;
	u32 data;
	u32 reserved;
};

#define RUBATO_ENDING_PANIC 0x21212163696e6170ULL /* "panic!!!" */
#define RUBATO_ENDING_REBOOT 0x2121746f6f626572ULL /* "reboot!!" */
#define RUBATO_CHECKLIST_ALIGN 256 /* no cache line is longer */

struct rubato_checklist {
	/* The newest check's position. It is left in the cache, to show if a reset loses that. */
	u32 witness;
	u8 apart[RUBATO_CHECKLIST_ALIGN - sizeof(u32)];
	u64 ending;
	/* A position in the low half and a sum in the high, so that it changes in one store. */
	u64 checks[];
};

static_assert(sizeof(struct rubato_manifest_block) == 256, "read by the next boot");
static_assert(sizeof(struct rubato_manifest) == 56, "read by the next boot");
static_assert(sizeof(struct rubato_manifest_ring) == 32, "read by the next boot");
static_assert(sizeof(struct rubato_checklist) == 264, "read by the next boot");

/* Where a block of the first or the second copy lies. */
static inline size_t rubato_manifest_offset(size_t region_size, unsigned int copy, size_t index)
{
	size_t offset = index * sizeof(struct rubato_manifest_block);

	return copy ? region_size - sizeof(struct rubato_manifest_block) - offset : offset;
}

#define RUBATO_SUM_SEED 0x9e3779b9U
#define RUBATO_MIX_FACTOR 0xffffda61U

/*
 * Multiply with carry: a polynomial in the 32-bit words, modulo the prime factor * 2^32 - 1. It is
 * for CPUs with no instruction for a CRC. 32-bit ARM takes a step in one instruction.
 */
static inline u64 rubato_mix(u64 sum, const void *words, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(u32)) {
		u32 word;

		memcpy(&word, (const u8 *)words + at, sizeof(word));
		sum = (u64)(u32)sum * RUBATO_MIX_FACTOR + (sum >> 32) + word;
	}
	return sum;
}

static inline u32 rubato_fold(u64 sum)
{
	return sum ^ sum >> 32;
}

static inline u32 rubato_manifest_block_sum(const struct rubato_manifest_block *block, u32 index)
{
	size_t size = offsetof(struct rubato_manifest_block, sum);

	return rubato_fold(rubato_mix(RUBATO_SUM_SEED + index, block, size));
}

/* The records of a packet are summed in whole 64-bit words, so that the sum can be carried on. */
static inline u32 rubato_summed_size(u32 size)
{
	return size & ~(u32)(sizeof(u64) - 1);
}

/* What a check vouches for, beside the records. */
struct rubato_checked {
	u64 sequence;
	u64 earlier; /* events before the packet; 0 once it is sealed */
	u32 size;
	u32 sealed;
};

/* `records` is the sum of the whole words. Only half of an open packet's header is written. */
static inline u32 rubato_check_sum(const struct rubato_packet_header *header,
				   const struct rubato_checked *checked, u64 records)
{
	u64 sum = rubato_mix(RUBATO_SUM_SEED, checked, sizeof(*checked)), rest = 0;
	u32 whole = rubato_summed_size(checked->size);

	memcpy(&rest, (const u8 *)header + whole, checked->size % sizeof(rest));
	sum = rubato_mix(sum, &rest, sizeof(rest));
	if (checked->sealed) {
		sum = rubato_mix(sum, header, sizeof(*header));
	} else {
		sum = rubato_mix(sum, &header->lost, sizeof(header->lost));
		sum = rubato_mix(sum, &header->begin, sizeof(header->begin));
	}
	return rubato_fold(sum) ^ rubato_fold(records);
}

#endif
