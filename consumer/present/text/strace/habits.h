/* SPDX-License-Identifier: MIT */
/* What strace does differently for some calls: arguments that depend on others, and results. */
#ifndef RUBATO_STRACE_HABITS_H
#define RUBATO_STRACE_HABITS_H

#include "consumer/format/schema/symbol.h"
#include "consumer/format/schema/schema.h"

enum result_kind {
	RESULT_NUMBER,
	RESULT_ADDRESS,
	RESULT_MODE,
	RESULT_DESCRIPTOR,
	RESULT_READY, /* 0 is a timeout */
	RESULT_FLAGS,
	RESULT_NEVER
};

/* One call's arguments, and how to show them. */
struct arguments {
	const struct schema *schema;
	u32 count;
	struct schema_field fields[RUBATO_SYSCALL_ARGUMENTS]; /* with no name if it is unused */
	bool is_descriptor[RUBATO_SYSCALL_ARGUMENTS];
	u64 values[RUBATO_SYSCALL_ARGUMENTS];
	enum result_kind result;
	const struct schema_table *result_flags;
};

struct habit {
	const char *name; /* as strace has it */
	void (*vary)(struct arguments *arguments); /* by their values; or NULL */
	bool in_microseconds;
	bool has_message; /* its address is a member of a msghdr */
	bool is_exec;
	bool is_fork;
};

/* For the entry of a call, which is named as in its events. It fills in all but the values. */
void habit_find(const char *call, const struct schema_class *entry, struct habit *habit,
		struct arguments *arguments);

#endif
