/* SPDX-License-Identifier: MIT */
/*
 * A whole stack in a few frames. The innermost one says little: every wait ends in the scheduler,
 * and most pass through the same few functions of the C library.
 */
#ifndef RUBATO_PROFILE_SITE_H
#define RUBATO_PROFILE_SITE_H

#include "consumer/analysis/profile/stacks.h"

struct site {
	/* The program's innermost own function; or else a library's, the kernel's, or a label. */
	const struct frame *function;
	const struct frame *caller; /* the next of its own outwards, or NULL */
	const struct frame *call; /* what that called in its language's library, or NULL */
	const struct frame *kernel; /* the innermost outside the scheduler, or NULL */
};

struct site path_site(const struct stacks *stacks, const struct path *path);

bool frame_is_plumbing(const struct frame *frame);

#endif
