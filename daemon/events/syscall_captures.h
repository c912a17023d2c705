/* SPDX-License-Identifier: MIT */
/* Which of a syscall's pointers are followed, and the fields that come of it. */
#ifndef RUBATO_DAEMON_EVENTS_SYSCALL_CAPTURES_H
#define RUBATO_DAEMON_EVENTS_SYSCALL_CAPTURES_H

#include "common/capture.h"
#include "consumer/format/schema/schema.h"

struct syscall_captures {
	struct rubato_capture items[RUBATO_CAPTURES];
	struct schema_field fields[RUBATO_CAPTURES][RUBATO_CAPTURE_MEMBERS_MAX];
	u32 field_counts[RUBATO_CAPTURES];
	u32 count;
};

/* For one end of a call of unistd.h, whose caller has a `word` of that many bytes. */
void syscall_captures_init(struct syscall_captures *captures, const char *call, bool at_exit,
			   size_t word);

#endif
