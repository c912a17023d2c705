/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_STACK_BYTES_H
#define RUBATO_KMOD_STACK_BYTES_H

#include "common/unwind.h"
#include "kmod/rules/user_stack.h"

/* Completes a copy that is zeroed from `machine` on but for its time, and has RUBATO_COPY_MAX bytes. */
void rubato_stack_bytes_copy(const struct rubato_user *user, struct rubato_stack_copy *copy);

#endif
