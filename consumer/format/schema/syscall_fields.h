/* SPDX-License-Identifier: MIT */
/* What both the recorder and the readers know of syscalls' fields. */
#ifndef RUBATO_SCHEMA_SYSCALL_FIELDS_H
#define RUBATO_SCHEMA_SYSCALL_FIELDS_H

#include "consumer/base/text/words.h"
#include "consumer/format/schema/schema.h"

/* By the kernel's name for it, so it holds for traces of any age. A pointer is shown in hex. */
static inline bool syscall_field_is_descriptor(const struct schema_field *field)
{
	return field->type == SCHEMA_INTEGER && field->display != SCHEMA_HEX &&
	       name_is_among(
		       field->name,
		       " dfd epfd fanotify_fd fd fd_in fd_out fdin fdout fildes first_fd"
		       " from_dfd fs_fd group_fd in_fd initrd_fd kernel_fd mountdirfd mqdes"
		       " newdfd newfd olddfd oldfd out_fd pidfd ruleset_fd second_fd to_dfd ufd ");
}

#endif
