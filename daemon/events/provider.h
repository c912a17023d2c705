/* SPDX-License-Identifier: MIT */
/* What choosing events needs of a recorder: what it can record, and a way to enable each event. */
#ifndef RUBATO_EVENTS_PROVIDER_H
#define RUBATO_EVENTS_PROVIDER_H

#include "common/capture.h"
#include "common/generated.h"
#include "common/waits.h"

struct fast_probe {
	char tracepoint[RUBATO_NAME_SIZE]; /* without its group */
	u32 revision; /* of its payload */
};

/* Those of one end of a call. With no ids there are none. */
struct capture_request {
	u32 ids[(1 << RUBATO_CAPTURES) - 1];
	struct rubato_capture captures[RUBATO_CAPTURES];
};

/* Both ends of one call in one ABI. An id of 0 leaves that end out. */
struct syscall_request {
	enum rubato_syscall_abi abi;
	u32 number; /* or RUBATO_SYSCALL_OTHER */
	char name[RUBATO_NAME_SIZE]; /* as in the kernel's events; empty if it is numbered */
	bool numbered; /* each payload starts with the call's number */
	bool noted; /* see RUBATO_SYSCALL_NOTED */
	u32 enter_id;
	u32 exit_id;
	u32 wide_exit_id; /* for a result that needs more than 32 bits */
	u8 arguments[RUBATO_SYSCALL_ARGUMENTS]; /* enum rubato_argument */
	struct capture_request at_entry;
	struct capture_request at_exit;
};

/* A generated probe serves it if one can, and otherwise the bridge. */
struct tracefs_request {
	const char *name; /* "group:name" */
	char in_tracefs[3 * RUBATO_NAME_SIZE]; /* the same, unless it is a dynamic probe */
	u32 tracefs_id;
	struct rubato_copy *copies; /* from the kernel's record to the payload; the request's own */
	u32 copy_count;
	bool keeps_owner; /* record it even when the recording process causes it */
	bool is_uretprobe;
};

/* The request's own id is that of the waiter's event. Either id may be 0. */
struct waits_request {
	u32 kinds; /* RUBATO_WAITS_* */
	u32 waker_id;
	u64 long_ns;
};

struct event_request {
	enum {
		REQUEST_PROBE,
		REQUEST_SYSCALL,
		REQUEST_TRACEFS,
		REQUEST_SAMPLES,
		REQUEST_WAITS
	} kind;
	u32 id; /* of the event's class; a syscall has its own */
	union {
		struct fast_probe probe;
		struct syscall_request syscall;
		struct tracefs_request tracefs;
		u32 samples_hz;
		struct waits_request waits;
	};
};

/*
 * Operations return a negative errno. The last two need a trace. ENODEV from enable(): the kernel
 * does not implement that syscall.
 */
struct event_provider {
	const char *name; /* of a recorder that has one way for all events; NULL for the module */
	u64 features; /* RUBATO_FEATURE_* */
	/* Each revision of each probe that this kernel allows. ENOENT ends the list. */
	int (*list_probe)(struct event_provider *provider, u32 index, struct fast_probe *probe);
	/* Whether a generated probe can serve it; with no copies, whether any has that name. */
	bool (*is_generated)(struct event_provider *provider, const struct tracefs_request *event);
	int (*enable)(struct event_provider *provider, const struct event_request *request);
	/*
	 * The lowest id above `id` of an enabled event of tracefs, or 0. An event is no longer
	 * enabled once its kernel module has gone. `hidden`: a BPF program can hide some of it.
	 */
	u32 (*next_enabled)(struct event_provider *provider, u32 id, bool *hidden);
};

#endif
