/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The part of /dev/rubato's interface by which user stacks are unwound in user space. abi.h has the
 * conventions.
 *
 * For an event's user stack the module puts a copy of the task's registers and stack into a queue
 * that is no part of the trace, and the copy's ticket into the event. The recorder unwinds the copy.
 * If it meets the same stack again, it tells the module which words of memory that stack follows
 * from. While they hold the same values, the module then writes the frames, and copies nothing.
 */
#ifndef RUBATO_COMMON_UNWIND_H
#define RUBATO_COMMON_UNWIND_H

#include "common/abi.h"
#include "common/stack.h"

#define RUBATO_FEATURE_ORIGINS (1ULL << 4) /* RUBATO_IOC_ENABLE_ORIGINS */

/*
 * From now on a user stack is followed by its struct rubato_stack_origin, whose `local_pid` is in
 * the caller's namespace. Whoever attaches to the trace asks again.
 */
#define RUBATO_IOC_ENABLE_ORIGINS RUBATO_IOC(0x34) /* takes a bare rubato_request */

#define RUBATO_QUEUE_MIN (1U << 19)
#define RUBATO_QUEUE_MAX (1U << 26)

/*
 * After that. Starts the copying, unless it has been started, and returns a descriptor. A read of
 * at least RUBATO_COPY_MAX bytes takes whole copies, each CPU's in order, and never waits. It polls
 * POLLIN while there are any, and POLLPRI while a queue is an eighth full. A copy of the owner's own
 * stack wakes nobody for POLLIN. A stack that finds no room is walked by its frame pointers.
 */
#define RUBATO_IOC_OPEN_COPIES RUBATO_IOC(0x35)
struct rubato_open_copies {
	struct rubato_request request;
	u32 queue_size; /* for each CPU: a power of two */
	u32 reserved;
};

#define RUBATO_COPY_REGISTERS 32
#define RUBATO_COPY_RETURNS 64
#define RUBATO_COPY_BLOCK 4096U
#define RUBATO_COPY_PARTS 2
/* The stack that the task is on; and if that is a signal stack, the outer end of its own. */
#define RUBATO_COPY_PART_MAX (64 * RUBATO_COPY_BLOCK)
#define RUBATO_COPY_SECOND_MAX (16 * RUBATO_COPY_BLOCK)

struct rubato_copy_part {
	u64 address;
	u64 holes; /* a bit for each block that was not in memory, from the one that holds `address` */
	u32 size; /* a multiple of 8 */
	u32 reserved;
};

/* A return address that a uretprobe has replaced with its trampoline. */
struct rubato_copy_return {
	u64 stack; /* the stack pointer as the function was entered */
	u64 address;
};

/* Followed by the returns, the innermost first, and then by the bytes of each part. */
struct rubato_stack_copy {
	u32 size; /* of it all */
	u32 cpu;
	u32 ticket; /* counts that CPU's copies, and passes over 0 */
	s32 pid;
	s32 local_pid;
	u16 machine; /* EM_X86_64, EM_386, EM_AARCH64 or EM_ARM */
	u16 return_count;
	u64 time; /* CLOCK_BOOTTIME */
	u64 ip;
	u64 registers[RUBATO_COPY_REGISTERS]; /* by their numbers in DWARF */
	struct rubato_copy_part parts[RUBATO_COPY_PARTS];
};

#define RUBATO_COPY_MAX                                                                     \
	(sizeof(struct rubato_stack_copy) + RUBATO_COPY_PART_MAX + RUBATO_COPY_SECOND_MAX + \
	 RUBATO_COPY_RETURNS * sizeof(struct rubato_copy_return))

#define RUBATO_KNOWN_WORDS 192

struct rubato_known_word {
	u64 address;
	u64 value;
};

/* The stack also follows from these registers. */
#define RUBATO_KNOWN_FRAME_POINTER (1U << 0)
#define RUBATO_KNOWN_LINK (1U << 1)

/* After RUBATO_IOC_OPEN_COPIES. The module may forget it at any time. */
#define RUBATO_IOC_KNOW_STACK RUBATO_IOC(0x36)
struct rubato_know_stack {
	struct rubato_request request;
	u64 ip;
	u64 sp;
	u64 frame_pointer;
	u64 link;
	u64 words; /* address of up to RUBATO_KNOWN_WORDS, each as wide as the task's registers */
	u64 frames; /* address of 1 to RUBATO_STACK_DEPTH */
	s32 pid;
	u8 word_count;
	u8 frame_count;
	u8 end;
	u8 reserved;
};

#endif
