/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The part of /dev/rubato's interface that records what a syscall's arguments point to, such as a
 * timeout or a socket's address. abi.h has the conventions.
 *
 * A capture adds fields to the end of a payload. It may yield nothing: the pointer is NULL, or its
 * page is not in memory. The event's id tells which captures have yielded, so no field is made up.
 */
#ifndef RUBATO_COMMON_CAPTURE_H
#define RUBATO_COMMON_CAPTURE_H

#include "common/abi.h"

#define RUBATO_FEATURE_CAPTURES (1ULL << 13)

enum rubato_capture_kind {
	RUBATO_CAPTURE_NONE,
	/* A field for each member of a struct. `length`, if given, is the struct's size. */
	RUBATO_CAPTURE_MEMBERS,
	/* A sequence for each member of `length` structs, which are `unit` bytes apart. */
	RUBATO_CAPTURE_ARRAY,
	/* An s64 of nanoseconds, from a member of seconds and one that counts `unit` nanoseconds. */
	RUBATO_CAPTURE_TIME,
	/* A string, as sched_process_exec has it, from an argv whose pointers have `unit` bytes. */
	RUBATO_CAPTURE_WORDS,
	/*
	 * The next three give a sequence of bytes: a sockaddr, cut to what its family gives a meaning.
	 * At an exit they yield only if the caller had left room for all of it.
	 */
	RUBATO_CAPTURE_ADDRESS, /* of `length` bytes */
	RUBATO_CAPTURE_SIZED_ADDRESS, /* `length` points to its size */
	RUBATO_CAPTURE_MESSAGE_ADDRESS, /* two members are its pointer and its size */
	/* Two such sequences: the local and the remote end of a descriptor of IPv4 or IPv6. */
	RUBATO_CAPTURE_ENDS,
	RUBATO_CAPTURE_KINDS
};

#define RUBATO_CAPTURES 2 /* at each end of a call */
#define RUBATO_CAPTURE_MEMBERS_MAX 4
#define RUBATO_CAPTURE_EXTENT 64 /* the members lie within so many bytes */
#define RUBATO_CAPTURE_ELEMENTS 16 /* of an array; any more are left out */

/* In place of an argument's number. */
#define RUBATO_CAPTURE_RESULT RUBATO_SYSCALL_ARGUMENTS
#define RUBATO_CAPTURE_UNUSED 0xff

struct rubato_capture_member {
	u8 offset;
	u8 size; /* 2, 4 or 8; 0 ends the list */
	u8 stored_size; /* no less: it is extended with zeros */
	u8 reserved;
};

struct rubato_capture {
	u8 kind;
	u8 argument; /* the pointer, or the descriptor */
	u8 length; /* an argument too, like the next */
	u8 selector; /* it yields only if bit (selector & selector_mask) of `selected` is set */
	u32 selector_mask;
	u64 selected;
	u32 unit;
	s32 least_result; /* at an exit, it yields only from this result up */
	struct rubato_capture_member members[RUBATO_CAPTURE_MEMBERS_MAX];
};

#define RUBATO_CAPTURE_AT_EXIT (1U << 0)

/*
 * In state NEW, once for each end, after RUBATO_IOC_ENABLE_SYSCALL has given that end an id.
 * ENOENT: it has not. An exit with captures has its result as an s32.
 */
#define RUBATO_IOC_CAPTURE RUBATO_IOC(0x1f)
struct rubato_capture_syscall {
	struct rubato_request request;
	u32 abi;
	u32 number;
	/* With a bit for each capture that has yielded, less one. 0 for those that cannot be. */
	u32 ids[(1 << RUBATO_CAPTURES) - 1];
	u32 reserved;
	struct rubato_capture captures[RUBATO_CAPTURES];
};

#endif
