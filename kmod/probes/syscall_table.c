// SPDX-License-Identifier: GPL-2.0-only
/* Checks what user space asks to have recorded of each syscall, and lays it out. */
#include <linux/slab.h>

#include "kmod/compat.h"
#include "kmod/probes/syscall_table.h"

#define ENTRY_MAX                                               \
	(sizeof(s32) + RUBATO_SYSCALL_ARGUMENTS * sizeof(u64) + \
	 RUBATO_SYSCALL_PATHS * RUBATO_PATH_MAX + RUBATO_CAPTURE_SCRATCH)

static bool valid_id(u32 id)
{
	return !id || (id >= RUBATO_ID_FIRST_FREE && id < RUBATO_ID_WIDE);
}

static int compile(const struct rubato_enable_syscall *request, struct layout *layout)
{
	bool needs_wide = BITS_PER_LONG == 64 && request->abi == RUBATO_SYSCALL_NATIVE;

	if (!valid_id(request->enter_id) || !valid_id(request->exit_id) ||
	    !valid_id(request->wide_exit_id) || (request->wide_exit_id && !request->exit_id) ||
	    (needs_wide && request->exit_id && !request->wide_exit_id))
		return -EINVAL;

	*layout = (struct layout){
		.enter_id = array_index_nospec(request->enter_id, RUBATO_ID_WIDE),
		.exit_id = array_index_nospec(request->exit_id, RUBATO_ID_WIDE),
		.wide_exit_id =
			needs_wide ? array_index_nospec(request->wide_exit_id, RUBATO_ID_WIDE) : 0,
		.numbered = request->request.flags & RUBATO_SYSCALL_NUMBERED,
		.noted = request->request.flags & RUBATO_SYSCALL_NOTED,
		.enabled = true,
	};
	for (unsigned int i = 0; i < RUBATO_SYSCALL_ARGUMENTS; i++) {
		u8 kind = request->arguments[i];

		if (kind == RUBATO_ARGUMENT_NONE)
			continue;
		if (kind > RUBATO_ARGUMENT_PATH || layout->count++ != i)
			return -EINVAL;
		if (i && i <= ARRAY_SIZE(layout->offsets))
			layout->offsets[i - 1] = layout->size;
		layout->last_offset = layout->size;
		layout->ends_wide = kind == RUBATO_ARGUMENT_64;
		layout->size += kind == RUBATO_ARGUMENT_64 ? sizeof(u64) : sizeof(u32);
		layout->wide |= (kind == RUBATO_ARGUMENT_64) << i;
		layout->paths |= (kind == RUBATO_ARGUMENT_PATH) << i;
	}
	if (hweight8(layout->paths) > RUBATO_SYSCALL_PATHS ||
	    (layout->noted && request->number == RUBATO_SYSCALL_OTHER))
		return -EINVAL;

	if (!layout->numbered && !layout->noted) {
		layout->direct_enter_id = layout->paths ? 0 : layout->enter_id;
		layout->direct_paths = layout->paths && layout->enter_id;
		layout->direct_exit_id = layout->exit_id;
	}
	return 0;
}

static int allocate(struct rubato_trace *trace)
{
	struct rubato_syscalls *syscalls = kvzalloc(sizeof(*syscalls), GFP_KERNEL);

	if (!syscalls)
		return -ENOMEM;
	syscalls->scratch = __alloc_percpu(ENTRY_MAX, sizeof(long));
	if (!syscalls->scratch) {
		kvfree(syscalls);
		return -ENOMEM;
	}
	syscalls->cpus = trace->cpus;
	syscalls->trace = trace;
	trace->syscalls = syscalls;
	return 0;
}

int rubato_syscall_enable(struct rubato_trace *trace, const struct rubato_enable_syscall *request)
{
	struct layout layout, *entry;
	int error;

	if (request->abi >= RUBATO_SYSCALL_ABIS || request->number > RUBATO_SYSCALL_OTHER)
		return -EINVAL;
	if (!rubato_syscalls_features())
		return -EOPNOTSUPP;
	if (trace->description.state != RUBATO_STATE_NEW)
		return -EBUSY;
	error = compile(request, &layout);
	if (!error && !trace->syscalls)
		error = allocate(trace);
	if (error)
		return error;

	entry = layout_of(trace->syscalls, request->abi == RUBATO_SYSCALL_COMPAT, request->number);
	if (entry->enabled)
		return -EEXIST;
	*entry = layout;
	__set_bit(layout.enter_id, trace->syscalls->ids);
	__set_bit(layout.exit_id, trace->syscalls->ids);
	__set_bit(layout.wide_exit_id, trace->syscalls->ids);
	return 0;
}

int rubato_syscall_capture(struct rubato_trace *trace, const struct rubato_capture_syscall *request)
{
	bool at_exit = request->request.flags & RUBATO_CAPTURE_AT_EXIT;
	struct rubato_syscalls *syscalls = trace->syscalls;
	struct layout *layout;
	int error;

	if (request->abi >= RUBATO_SYSCALL_ABIS || request->number >= RUBATO_SYSCALL_NUMBERS)
		return -EINVAL;
	if (trace->description.state != RUBATO_STATE_NEW)
		return -EBUSY;
	if (!syscalls)
		return -ENOENT;
	layout = layout_of(syscalls, request->abi == RUBATO_SYSCALL_COMPAT, request->number);
	if (!(at_exit ? layout->exit_id : layout->enter_id))
		return -ENOENT;
	/* The registers of a noted call are others by its exit. */
	if (layout->numbered || (at_exit && layout->noted))
		return -EINVAL;
	error = rubato_captures_add(captures_of(syscalls, layout), request);
	if (error)
		return error;

	for (unsigned int i = 0; i < ARRAY_SIZE(request->ids); i++)
		__set_bit(array_index_nospec(request->ids[i], RUBATO_ID_WIDE), syscalls->ids);
	layout->captures = true;
	layout->direct_captures |= layout->direct_enter_id != 0;
	layout->direct_enter_id = 0;
	layout->direct_paths = false;
	if (at_exit)
		layout->direct_exit_id = 0;
	return 0;
}

bool rubato_syscalls_have(const struct rubato_trace *trace, u32 id)
{
	if (!trace->syscalls || id >= RUBATO_ID_WIDE)
		return false;
	return test_bit(array_index_nospec(id, RUBATO_ID_WIDE), trace->syscalls->ids);
}

void rubato_syscalls_free(struct rubato_trace *trace)
{
	if (!trace->syscalls)
		return;
	for (unsigned int i = 0; i < ARRAY_SIZE(trace->syscalls->captures); i++)
		kfree(trace->syscalls->captures[i]);
	kvfree(trace->syscalls->events);
	free_percpu(trace->syscalls->scratch);
	kvfree(trace->syscalls);
}
