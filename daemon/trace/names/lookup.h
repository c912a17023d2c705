/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_NAMES_LOOKUP_H
#define RUBATO_NAMES_LOOKUP_H

#include "daemon/recorder/recorder.h"
#include "daemon/trace/names/processes.h"

#define LOOKUP_KERNEL (-1)

struct lookup_address {
	s64 pid; /* or LOOKUP_KERNEL */
	u64 address;
	s64 local_pid; /* in the recorder's PID namespace, or 0 */
};

/* Adds what this machine knows of the addresses, which it reorders. `processes` may be NULL. */
int lookup_addresses(struct recorder *recorder, struct processes *processes,
		     struct lookup_address *addresses, size_t count, struct symbols *symbols);

#endif
