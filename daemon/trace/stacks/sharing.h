/* SPDX-License-Identifier: MIT */
/* Rewrites a packet so that it gives each frame once, and each event the numbers of its stacks. */
#ifndef RUBATO_STACKS_SHARING_H
#define RUBATO_STACKS_SHARING_H

#include <sys/uio.h>

#include "consumer/read/trace/trace.h"
#include "daemon/trace/stacks/unwinder.h"

/* `frames` need not be aligned. */
struct frame_list {
	const void *frames;
	u32 count;
};

struct sharing_hooks {
	/* The stack that a ticket stands for. False if there is none. */
	bool (*unwound)(void *context, u32 ticket, struct user_stack *stack);
	bool (*is_code)(void *context, s32 local_pid, u64 address);
	/* Once for each stack and process in the packet. A kernel stack has no origin. */
	void (*met)(void *context, const struct rubato_stack_origin *origin,
		    struct frame_list list);
	void *context;
};

/* Returns 1 with a new packet, which the caller frees; or 0 if this one has no stack; or -ENOMEM. */
int share_stacks(const struct recording *recording, const struct sharing_hooks *hooks,
		 const struct iovec *packet, struct iovec *shared);

#endif
