/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The records that hold an event's stacks. In a ring they are whole: a kernel stack, and a user
 * stack with its origin. The recorder stores them shared: each frame of a packet once, and numbers
 * for the event. Readers hand them out whole again. docs/format.md is the specification.
 */
#ifndef RUBATO_COMMON_STACK_H
#define RUBATO_COMMON_STACK_H

#include "common/types.h"

/* The most frames of a kernel stack, or of a walk by frame pointers; and of any user stack. */
#define RUBATO_STACK_DEPTH 127
#define RUBATO_USER_STACK_DEPTH 512

/* In a user address: a signal came just there, or returns there. It follows no call. */
#define RUBATO_FRAME_EXACT (1ULL << 63)

/* RUBATO_ID_KERNEL_STACK and RUBATO_ID_USER_STACK. */
struct rubato_stack_record {
	u16 count;
	u64 frames[]; /* the innermost first */
} __packed;

/* Why a user stack goes no further. */
enum rubato_stack_end {
	RUBATO_STACK_WHOLE,
	RUBATO_STACK_TOO_DEEP,
	RUBATO_STACK_NO_BYTES, /* the next frame lies outside the copy */
	RUBATO_STACK_NO_RULE, /* the code has no unwind information, and no frame pointer */
	RUBATO_STACK_NO_FILE, /* the code's file could not be read */
	RUBATO_STACK_NO_CODE, /* the next address is in no code that is known */
	RUBATO_STACK_NOT_UNWOUND, /* it was only walked by its frame pointers */
	RUBATO_STACK_ENDS
};

/* Follows a user stack. */
struct rubato_stack_origin {
	u8 end;
	s32 pid;
	s32 local_pid; /* in the recorder's namespace, or 0 */
	u32 ticket; /* of the copy that is waiting to be unwound, or 0 */
} __packed;

/* Gives its frames the packet's next numbers, which start at 1, from the outermost on. */
struct rubato_frames_record {
	u32 caller; /* of the outermost; or 0 */
	u16 count;
	u64 frames[]; /* the innermost first */
} __packed;

/* In place of an event's three records. */
struct rubato_shared_stack {
	u32 kernel; /* the number of the innermost frame, or 0 */
	u32 user;
	s32 pid;
	u8 end;
} __packed;

#endif
