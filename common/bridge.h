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
/* It is a uretprobe. Needs RUBATO_FEATURE_INCOMPLETE. */
#define RUBATO_BRIDGE_USER_RETURN (1U << 1)

/*
 * In any state but STOPPED. If the event's module is unloaded, the bridge lets go of the event and
 * its id. The errors of perf_event_open() are passed on; EEXIST: the bridge has this id already.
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

/* In any state. Finds the lowest id from `id` on that the bridge has. ENOENT: there is none. */
#define RUBATO_IOC_NEXT_BRIDGED RUBATO_IOC(0x42)
struct rubato_next_bridged {
	struct rubato_request request;
	u32 id; /* in and out */
	u32 doubts; /* out */
};

#define RUBATO_MODULE_WAIT_MS 5000

/*
 * A module that runs unserved opens a stretch (see incomplete.h), and serving it ends that. With
 * neither flag, it had no events for this trace. Both need RUBATO_FEATURE_INCOMPLETE.
 */
#define RUBATO_MODULES_ENABLED (1U << 0)
#define RUBATO_MODULES_LEFT_OUT (1U << 1) /* their events could not be enabled: it stays open */

/*
 * In any state but STOPPED. From the first call on, the trace counts the modules with events that
 * are loaded, starting at one. While `arrived` is above `served`, its descriptor polls POLLPRI,
 * and those modules wait, for RUBATO_MODULE_WAIT_MS at most, before any of their code runs.
 */
#define RUBATO_IOC_WATCH_MODULES RUBATO_IOC(0x43)
struct rubato_watch_modules {
	struct rubato_request request;
	u32 served; /* in: an earlier `arrived`, or 0 to only ask */
	u32 arrived; /* out */
};

#define RUBATO_SYMBOL_TEXT_SIZE 1024

/* Needs no trace. Gives "name+0xoffset/0xsize [module]", or else the address in hexadecimal. */
#define RUBATO_IOC_NAME_ADDRESS RUBATO_IOC(0x44)
struct rubato_name_address {
	struct rubato_request request;
	u64 address;
	u64 text; /* address of RUBATO_SYMBOL_TEXT_SIZE bytes */
};

/* On a ring's descriptor. Adds events that the kernel says it dropped, as kprobe_profile does. */
#define RUBATO_IOC_RING_COUNT_LOST RUBATO_IOC(0x23)
struct rubato_count_lost {
	struct rubato_request request;
	u64 count;
};

#endif
