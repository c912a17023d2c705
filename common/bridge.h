/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The part of /dev/rubato's interface that records any event of tracefs, and samples the CPUs.
 * abi.h has the conventions. The module announces it with RUBATO_FEATURE_BRIDGE.
 */
#ifndef RUBATO_COMMON_BRIDGE_H
#define RUBATO_COMMON_BRIDGE_H

#include "common/abi.h"

/* How a field of the kernel's record, at `offset`, goes into the payload. */
enum rubato_copy_kind {
	RUBATO_COPY_BYTES, /* `size` bytes as they are */
	RUBATO_COPY_CHARS, /* an array of `size` chars, or with 0 to the record's end, as a string */
	RUBATO_COPY_STRING, /* what a __data_loc word points to, as a string */
	RUBATO_COPY_ARRAY /* the same, as a u16 count and that many elements of `size` bytes */
};

struct rubato_copy {
	u8 kind;
	u8 relative; /* the word is a __rel_loc */
	u16 offset;
	u16 size;
	u16 reserved;
};

#define RUBATO_COPIES_MAX 256
/* An event that would be larger is counted as lost. */
#define RUBATO_BRIDGE_PAYLOAD_MAX 12288

/* Record it even when the trace's owner causes it. */
#define RUBATO_BRIDGE_KEEP_OWNER (1U << 0)

/*
 * In any state but STOPPED. Holds the module that has the event until the trace stops. The errors
 * of perf_event_open() are passed on, and EEXIST means that the id is in use by the bridge.
 */
#define RUBATO_IOC_ENABLE_BRIDGE RUBATO_IOC(0x40)
struct rubato_enable_bridge {
	struct rubato_request request;
	u32 id; /* from RUBATO_ID_FIRST_FREE, below RUBATO_RULE_IDS */
	u32 tracefs_id;
	u64 copies; /* address */
	u32 copy_count;
	u32 reserved;
};

#define RUBATO_PROFILE_HZ_MAX 20000

/* In any state but STOPPED. Samples each CPU that is not idle; the payload is the u64 address. */
#define RUBATO_IOC_ENABLE_PROFILE RUBATO_IOC(0x41)
struct rubato_enable_profile {
	struct rubato_request request;
	u32 id;
	u32 hz;
};

/* A BPF program is attached to it, and can hide its events from the bridge. */
#define RUBATO_DOUBT_BPF (1U << 0)
/* It could not be enabled again on a CPU that came back. */
#define RUBATO_DOUBT_HOTPLUG (1U << 1)

/*
 * In any state. Finds the lowest id from `id` on whose events may be missing without being
 * counted, as seen when it was enabled, now, or when the trace stopped. ENOENT: there is none.
 */
#define RUBATO_IOC_NEXT_DOUBT RUBATO_IOC(0x42)
struct rubato_doubt {
	struct rubato_request request;
	u32 id; /* in and out */
	u32 doubts; /* out */
};

/* On a ring's descriptor. Adds events that the kernel says it dropped, as kprobe_profile does. */
#define RUBATO_IOC_RING_COUNT_LOST RUBATO_IOC(0x23)
struct rubato_count_lost {
	struct rubato_request request;
	u64 count;
};

#endif
