/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The part of /dev/rubato's interface for the probes that were generated from the kernel's headers.
 * Such a probe makes the same payload as the bridge would. abi.h has the conventions.
 */
#ifndef RUBATO_COMMON_GENERATED_H
#define RUBATO_COMMON_GENERATED_H

#include "common/bridge.h"

#define RUBATO_FEATURE_GENERATED (1ULL << 16)

/*
 * ENABLE works in any state but STOPPED, and takes RUBATO_BRIDGE_KEEP_OWNER. If the event's module
 * is unloaded, the trace lets go of the event and its id. ENOENT: the event has no probe, or none
 * that has the running kernel's fields and does what these copies say. EEXIST: the id is in use.
 *
 * FIND needs no trace, and only says whether there is such a probe. It may be given no copies.
 */
#define RUBATO_IOC_FIND_GENERATED RUBATO_IOC(0x60)
#define RUBATO_IOC_ENABLE_GENERATED RUBATO_IOC(0x61)
struct rubato_generated {
	struct rubato_request request;
	u32 id; /* from RUBATO_ID_FIRST_FREE, below RUBATO_RULE_IDS */
	u32 copy_count;
	u64 copies; /* address of one struct rubato_copy for each field */
	char name[96]; /* "group:name" */
};

/* RUBATO_IOC_NEXT_BRIDGED for the generated probes. */
#define RUBATO_IOC_NEXT_GENERATED RUBATO_IOC(0x62)

#endif
