/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The part of /dev/rubato's interface that narrows a trace down and reacts to its events: small
 * tables of tests, which user space compiles and the module checks again. abi.h has the
 * conventions. The module announces all this with RUBATO_FEATURE_RULES.
 */
#ifndef RUBATO_COMMON_RULES_H
#define RUBATO_COMMON_RULES_H

#include "common/abi.h"

/* Where a value comes from. "The task" is the current one; see also RUBATO_OPERAND_OTHER. */
enum rubato_source {
	RUBATO_SOURCE_NONE, /* always 0 */
	RUBATO_SOURCE_FIELD, /* an integer in the payload */
	RUBATO_SOURCE_CPU,
	RUBATO_SOURCE_TID,
	RUBATO_SOURCE_PID,
	RUBATO_SOURCE_FOLLOWED, /* 1 if the task is of a process that the trace follows */
	RUBATO_SOURCE_SELECTED, /* 1 if the task passes the trace's RUBATO_ACTION_SELECT */
	RUBATO_SOURCE_DURATION, /* in a SPAN_END: nanoseconds since its beginning */
	RUBATO_SOURCE_NOTES, /* in a SPAN_END: the bits that its beginning noted */

	RUBATO_SOURCE_FIRST_TEXT = 32,
	RUBATO_SOURCE_STRING = RUBATO_SOURCE_FIRST_TEXT, /* in the payload */
	RUBATO_SOURCE_COMM,
	RUBATO_SOURCE_CGROUP /* its path in the unified hierarchy: "/" or "/a/b" */
};

#define RUBATO_OPERAND_SIGNED (1U << 0)
/* The task is the one that a scheduler event is about: next, woken, migrated or child. */
#define RUBATO_OPERAND_OTHER (1U << 1)

struct rubato_operand {
	u8 source;
	u8 flags;
	u8 size; /* of a FIELD: 1, 2, 4 or 8 */
	u8 segment; /* how many strings and dynamic arrays come before the field */
	u16 offset; /* from the end of the last of those */
	u16 reserved;
};

/* How to step over the payload up to the end of its next string or dynamic array. */
struct rubato_segment_shape {
	u16 fixed; /* bytes before it */
	u16 element; /* 0 for a string; else the size of each element, after a u16 count */
};

#define RUBATO_SEGMENTS_MAX 16
#define RUBATO_STEPS_MAX 128
#define RUBATO_GLOB_MAX 256 /* with the NUL */
#define RUBATO_GLOBS_MAX 8192 /* bytes, for all of a rule's */
#define RUBATO_STEP_REJECT 0xfffe
#define RUBATO_STEP_ACCEPT 0xffff

/*
 * An integer, extended to 64 bits, passes if (value & mask) - low <= span, unsigned: that is every
 * comparison with a constant. A text passes if it matches the glob at offset `low`, as fnmatch()
 * with no flags would on bytes. A field beyond the payload's end does not pass.
 *
 * The first step runs first, and jumps go forward only.
 */
struct rubato_step {
	struct rubato_operand operand;
	u16 if_true;
	u16 if_false;
	u32 reserved;
	u64 mask;
	u64 low;
	u64 span;
};

/* What to do with an event that passes a rule's steps. With no steps, all pass. */
enum rubato_action {
	/* Not about an event: which tasks are selected. Tests of the current task only. Once. */
	RUBATO_ACTION_SELECT,
	/* Record it, and leave out all that do not pass. Once for each id. */
	RUBATO_ACTION_FILTER,
	/* The rest run in the order given, for each event, whether it was recorded or not. */
	RUBATO_ACTION_FIRE,
	RUBATO_ACTION_SPAN_NOTE, /* set `bit` for the id's next SPAN_BEGIN */
	RUBATO_ACTION_SPAN_BEGIN,
	RUBATO_ACTION_SPAN_CANCEL,
	RUBATO_ACTION_SPAN_END /* ends the span whether it passes or not, and fires if it does */
};

/*
 * Marks are paired by key[0] in a way of their own. SPAN_BEGIN sees only those that begin, and the
 * other two only those that end. An end closes its thread's latest beginning, or if there is none,
 * any thread's oldest. A beginning that does not pass is paired all the same, and never fires.
 */

/* FILTER: also leave out events of tasks that are not selected, at the least cost. */
#define RUBATO_RULE_SELECTED_ONLY (1U << 0)
/* FILTER: attach the stacks to what is recorded. */
#define RUBATO_RULE_KERNEL_STACK (1U << 1)
#define RUBATO_RULE_USER_STACK (1U << 2)
/* SPAN_BEGIN: if the span has begun already, keep that beginning. */
#define RUBATO_RULE_KEEP_EARLIER (1U << 3)
/* With USER_STACK: the event is at the first instruction of a function of the program's. */
#define RUBATO_RULE_AT_ENTRY (1U << 4)

#define RUBATO_RULE_IDS 16384
#define RUBATO_RULES_PER_ID 64 /* a SPAN_BEGIN counts as one with its notes */
#define RUBATO_QUESTIONS_MAX 4096 /* different things that a trace's rules ask about tasks */
#define RUBATO_RULE_BYTES_MAX (32U << 20) /* for all of a trace's rules */
#define RUBATO_TRIGGERS_MAX 16
/* Open spans for each trigger. One that needs another's place evicts it, and that is counted. */
#define RUBATO_SPANS 4096

/*
 * Before the event is enabled; for a selection, a syscall or a mark, in state NEW.
 * EINVAL: the table is not sound. EEXIST: a second SELECT or FILTER. ENOSPC: past a limit above.
 * EOPNOTSUPP: a trigger, in a trace that does not overwrite. ENOPKG, also from RUBATO_IOC_ARM and
 * RUBATO_IOC_TRIGGER_STATUS: the module was built without triggers.
 *
 * A filter that tests a string lets a syscall through whose path cannot be read yet.
 */
#define RUBATO_IOC_ADD_RULE RUBATO_IOC(0x30)
struct rubato_add_rule {
	struct rubato_request request;
	u32 id; /* of an event, below RUBATO_RULE_IDS */
	u8 action;
	u8 trigger; /* whose span this is, or which fires */
	u8 bit; /* below 32 */
	u8 reserved;
	struct rubato_operand key[2]; /* equal at both ends of a span; the first has 32 bits */
	struct rubato_segment_shape segments[RUBATO_SEGMENTS_MAX];
	u32 step_count;
	u32 globs_size;
	u64 steps; /* address */
	u64 globs; /* address of NUL-terminated patterns */
};

/*
 * In state NEW. Follows the process that has this pid or tid in the caller's namespace, and from
 * now on every process that a followed one starts. ESRCH: there is none.
 */
#define RUBATO_IOC_FOLLOW RUBATO_IOC(0x31)
struct rubato_follow {
	struct rubato_request request;
	s32 pid;
	u32 reserved;
};

/* Also fire, as trigger RUBATO_TRIGGER_OOPS, at a kernel oops or warning. */
#define RUBATO_ARM_OOPS (1U << 0)
#define RUBATO_TRIGGER_OOPS 0xff

/*
 * For a trace that overwrites. Unpins its rings, and lets the next trigger from `not_before` on
 * fire. That one writes a rubato:trigger event, pins every events ring and makes the trace's
 * descriptor poll readable. All others, until the next ARM, are counted as held off.
 *
 * A pinned ring keeps `keep` sealed packets from before the trigger; when it comes round to them
 * it drops events, and counts them. `keep` is at most subbuf_count - 2.
 */
#define RUBATO_IOC_ARM RUBATO_IOC(0x32)
struct rubato_arm {
	struct rubato_request request;
	u64 not_before; /* CLOCK_BOOTTIME */
	u32 keep;
	u32 reserved;
};

/* Acts as if an event of this id had met the trigger. A trace that is not running takes no notice. */
#define RUBATO_IOC_FIRE RUBATO_IOC(0x37)
struct rubato_fire {
	struct rubato_request request;
	u64 duration_ns;
	u32 id;
	u32 trigger;
};

#define RUBATO_IOC_TRIGGER_STATUS RUBATO_IOC(0x33)
struct rubato_trigger_status {
	struct rubato_request request;
	u64 fired;
	u64 held_off;
	u64 evicted; /* spans */

	/* Of the last one to fire. */
	u64 time; /* CLOCK_BOOTTIME */
	u64 duration_ns; /* 0 if it was no span */
	u32 id; /* of the event; 0 for an oops */
	u32 cpu;
	s32 tid;
	u8 trigger;
	u8 pending; /* there has been no ARM since */
	u16 reserved;
};

#endif
