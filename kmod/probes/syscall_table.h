/* SPDX-License-Identifier: GPL-2.0-only */
/* How each syscall is recorded: syscall_table.c fills it in, and syscall.c follows it. */
#ifndef RUBATO_KMOD_SYSCALL_TABLE_H
#define RUBATO_KMOD_SYSCALL_TABLE_H

#include <linux/nospec.h>

#include "kmod/probes/capture.h"
#include "kmod/probes/noted.h"
#include "kmod/probes/path.h"
#include "kmod/probes/probe.h"
#include "kmod/probes/syscall.h"

struct layout {
	/* The same ids as below if the inline path can write that end, else 0. */
	u16 direct_enter_id;
	u16 direct_exit_id;
	u16 enter_id;
	u16 exit_id;
	u16 wide_exit_id;
	u8 wide; /* a bit for each argument of 64 bits */
	u8 paths; /* a bit for each path */
	u8 count;
	u8 size; /* of the arguments, if none is a path */
	u8 offsets[RUBATO_SYSCALL_ARGUMENTS - 2]; /* likewise, from the second to the fifth */
	u8 last_offset;
	bool ends_wide : 1;
	bool direct_paths : 1; /* only its paths keep the entry from the inline path */
	bool direct_captures : 1; /* or only its captures */
	bool captures : 1;
	bool numbered : 1;
	bool noted : 1;
	bool enabled : 1;
};

struct rubato_syscalls {
	struct layout layouts[RUBATO_SYSCALL_ABIS]
			     [RUBATO_SYSCALL_NUMBERS + 1]; /* see layout_of() */
	struct rubato_trace_cpu __percpu *cpus;
	struct rubato_trace *trace;
	struct rubato_event *events; /* by id, from the start of the trace */
	/* Only a task with preemption off uses it, so one for each CPU is enough. */
	u8 __percpu *scratch;
	struct rubato_late_paths late;
	DECLARE_BITMAP(ids, RUBATO_ID_WIDE);
	const struct rubato_probe *attached;
	struct rubato_noted_call noted[RUBATO_NOTED_CALLS];
	struct rubato_noted_call rooms[RUBATO_NOTED_CALLS]; /* see rubato_captures_begin() */
	struct rubato_captures *captures[RUBATO_SYSCALL_ABIS * (RUBATO_SYSCALL_NUMBERS + 1)];
};

/*
 * Any program chooses the number. The layout for all other numbers comes first, because that is
 * where array_index_nospec() puts an index that is out of range. So there is no branch at all.
 */
static __always_inline struct layout *layout_of(struct rubato_syscalls *syscalls, bool compat,
						unsigned long number)
{
	struct layout *layout = syscalls->layouts[compat];

	layout += array_index_nospec(number + 1, RUBATO_SYSCALL_NUMBERS + 1);
	/* Or the compiler keeps the terms in registers, and adds them up for each use. */
	OPTIMIZER_HIDE_VAR(layout);
	return layout;
}

static inline struct rubato_captures **captures_of(struct rubato_syscalls *syscalls,
						   const struct layout *layout)
{
	return &syscalls->captures[layout - (const struct layout *)syscalls->layouts];
}

#endif
