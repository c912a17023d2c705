// SPDX-License-Identifier: GPL-2.0-only
/* The fast probes and the syscalls as a part of the module. */
#include <linux/moduleparam.h>
#include <linux/slab.h>

#include "kmod/core/part.h"
#include "kmod/probes/probe.h"
#include "kmod/probes/syscall.h"

static bool fast_probes = true;
module_param(fast_probes, bool, 0444);
MODULE_PARM_DESC(fast_probes,
		 "With 0, their events take another route, with all the kernel's fields");

static const struct rubato_probe *const tables[] = {
	rubato_sched_probes, rubato_exec_probes,  rubato_steal_probes,
	rubato_irq_probes,   rubato_block_probes, rubato_power_probes,
};

struct enabled_probe {
	struct rubato_probe_data data;
	const struct rubato_probe *probe; /* NULL once detached */
	struct list_head node;
};

/* Counts only the probes that fit this kernel. */
static const struct rubato_probe *probe_at(unsigned int index)
{
	for (int i = 0; fast_probes && i < ARRAY_SIZE(tables); i++)
		for (const struct rubato_probe *probe = tables[i]; probe->name; probe++)
			if ((probe->function || probe->hooks) && !index--)
				return probe;
	return NULL;
}

static const struct rubato_probe *find(const char *name, u32 revision)
{
	const struct rubato_probe *probe;

	for (unsigned int i = 0; (probe = probe_at(i)); i++)
		if (!strcmp(name, probe->name) && revision == probe->revision)
			break;
	return probe;
}

static int probe_info(void *unused, void *request)
{
	struct rubato_probe_info *info = request;
	const struct rubato_probe *probe = probe_at(info->index);

	if (!probe)
		return -ENOENT;
	info->revision = probe->revision;
	strscpy_pad(info->name, probe->name, sizeof(info->name));
	return 0;
}

static int attach(struct enabled_probe *enabled)
{
	const struct rubato_probe *probe = enabled->probe;

	if (probe->scratch_size) {
		enabled->data.scratch = __alloc_percpu(probe->scratch_size, sizeof(u64));
		if (!enabled->data.scratch)
			return -ENOMEM;
	}
	if (probe->hooks)
		return rubato_probe_attach_all(probe->hooks, &enabled->data);
	return rubato_probe_attach(probe, &enabled->data);
}

static void detach(struct enabled_probe *enabled)
{
	const struct rubato_probe *probe = enabled->probe;

	if (probe->hooks)
		rubato_probe_detach_all(probe->hooks, &enabled->data);
	else
		rubato_probe_detach(probe, &enabled->data);
	enabled->probe = NULL;
}

static void free_enabled(struct enabled_probe *enabled)
{
	free_percpu(enabled->data.scratch);
	kfree(enabled);
}

static int enable_probe(void *context, void *data)
{
	const struct rubato_enable_probe *request = data;
	struct rubato_trace *trace = context;
	const struct rubato_probe *probe;
	struct enabled_probe *enabled;
	int error;

	if (request->id < RUBATO_ID_FIRST_FREE || request->id >= RUBATO_ID_WIDE ||
	    !rubato_is_string(request->name))
		return -EINVAL;
	probe = find(request->name, request->revision);
	if (!probe)
		return -ENOENT;
	if (trace->description.state == RUBATO_STATE_STOPPED)
		return -EBUSY;
	list_for_each_entry(enabled, &trace->probes, node)
		if (!strcmp(enabled->probe->name, probe->name))
			return -EEXIST;

	enabled = kzalloc(sizeof(*enabled), GFP_KERNEL);
	if (!enabled)
		return -ENOMEM;
	rubato_event_init(&enabled->data.event, trace, request->id);
	enabled->probe = probe;
	error = attach(enabled);
	if (error)
		free_enabled(enabled);
	else
		list_add(&enabled->node, &trace->probes);
	return error;
}

static int enable_syscall(void *trace, void *request)
{
	const struct rubato_enable_syscall *enable = request;

	if (memchr_inv(enable->reserved, 0, sizeof(enable->reserved)))
		return -E2BIG;
	return rubato_syscall_enable(trace, enable);
}

static int capture_syscall(void *trace, void *request)
{
	return rubato_syscall_capture(trace, request);
}

static const struct rubato_request_type module_requests[] = {
	RUBATO_REQUEST(RUBATO_IOC_PROBE_INFO, rubato_probe_info, probe_info, .answers = true),
	{},
};

static const struct rubato_request_type trace_requests[] = {
	RUBATO_REQUEST(RUBATO_IOC_ENABLE_PROBE, rubato_enable_probe, enable_probe),
	RUBATO_REQUEST(RUBATO_IOC_ENABLE_SYSCALL, rubato_enable_syscall, enable_syscall,
		       .flags = RUBATO_SYSCALL_NUMBERED | RUBATO_SYSCALL_NOTED),
	RUBATO_REQUEST(RUBATO_IOC_CAPTURE, rubato_capture_syscall, capture_syscall,
		       .flags = RUBATO_CAPTURE_AT_EXIT),
	{},
};

static int change_state(struct rubato_trace *trace, u32 old, u32 new)
{
	if (old != RUBATO_STATE_NEW || new == RUBATO_STATE_STOPPED)
		return 0;
	return rubato_syscalls_start(trace);
}

static bool uses_id(const struct rubato_trace *trace, u32 id)
{
	const struct enabled_probe *enabled;

	list_for_each_entry(enabled, &trace->probes, node)
		if (enabled->data.event.id == id)
			return true;
	return trace->description.state != RUBATO_STATE_NEW && rubato_syscalls_have(trace, id);
}

static void stop(struct rubato_trace *trace)
{
	struct enabled_probe *enabled;

	rubato_syscalls_stop(trace);
	list_for_each_entry(enabled, &trace->probes, node)
		if (enabled->probe)
			detach(enabled);
}

static void free_trace(struct rubato_trace *trace)
{
	struct enabled_probe *enabled, *next;

	rubato_syscalls_free(trace);
	list_for_each_entry_safe(enabled, next, &trace->probes, node)
		free_enabled(enabled);
}

const struct rubato_part rubato_probes_part = {
	.features = rubato_syscalls_features,
	.module_requests = module_requests,
	.trace_requests = trace_requests,
	.change_state = change_state,
	.stop = stop,
	.free = free_trace,
	.uses_id = uses_id,
};
