/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_SYSCALL_H
#define RUBATO_KMOD_SYSCALL_H

#include "common/capture.h"
#include "kmod/core/trace.h"

/* RUBATO_FEATURE_* for the syscalls that can be traced here. */
u64 rubato_syscalls_features(void);

/* With trace->lock held, or by the trace's last user. Wait between stopping and freeing. */
int rubato_syscall_enable(struct rubato_trace *trace, const struct rubato_enable_syscall *request);
int rubato_syscall_capture(struct rubato_trace *trace,
			   const struct rubato_capture_syscall *request);
bool rubato_syscalls_have(const struct rubato_trace *trace, u32 id);
int rubato_syscalls_start(struct rubato_trace *trace);
void rubato_syscalls_stop(struct rubato_trace *trace);
void rubato_syscalls_free(struct rubato_trace *trace);

#endif
