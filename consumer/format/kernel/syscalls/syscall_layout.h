/* SPDX-License-Identifier: MIT */
/* How a syscall's arguments are stored and shown. */
#ifndef RUBATO_KERNEL_SYSCALL_LAYOUT_H
#define RUBATO_KERNEL_SYSCALL_LAYOUT_H

#include "consumer/format/schema/schema.h"

struct tep_event;

/* raw_syscalls has a call's number at both ends, and all its registers at the entry. */
extern const struct schema_field syscall_number_field, syscall_registers_field;
/* One that needs more than 32 bits has another class. */
extern const struct schema_field syscall_result_field;

struct syscall_layout {
	struct schema_field fields[RUBATO_SYSCALL_ARGUMENTS];
	u32 count;
};

/*
 * `call` is its name in unistd.h, and `format` the kernel's entry event, whose names the layout
 * borrows. Without one, or if it does not hold for a caller with a `word` of that many bytes, the
 * arguments are all six registers.
 */
void syscall_layout_init(struct syscall_layout *layout, const char *call,
			 const struct tep_event *format, size_t word);

/* Whether such a caller passes the arguments that a call of this name has elsewhere. */
bool syscall_is_usual(const char *call, size_t word);

/* Whether a 32-bit caller's arguments read the same when they are stored as `wide` says. */
bool syscall_layout_holds(const struct syscall_layout *wide, const struct syscall_layout *narrow);

/* As rubato_enable_syscall wants them. */
void syscall_layout_arguments(const struct syscall_layout *layout, u8 *arguments);

#endif
