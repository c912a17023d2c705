// SPDX-License-Identifier: GPL-2.0-only
/* Finds tracepoints by name, and attaches fast probes to them for a trace. */
#include <linux/moduleparam.h>
#include <linux/slab.h>

#include "kmod/probes/probe.h"

static bool fast_probes = true;
module_param(fast_probes, bool, 0444);
MODULE_PARM_DESC(fast_probes,
		 "With 0, the bridge records their events, with all the kernel's fields");

static const struct rubato_probe *const tables[] = {
	rubato_sched_probes,
	rubato_irq_probes,
	rubato_block_probes,
	rubato_power_probes,
};

struct enabled_probe {
	struct rubato_event event;
	const struct rubato_probe *probe; /* NULL once detached */
	struct list_head node;
};

struct search {
	const char *name;
	struct tracepoint *found;
};

static void compare(struct tracepoint *tracepoint, void *data)
{
	struct search *search = data;

	if (!search->found && !strcmp(tracepoint->name, search->name))
		search->found = tracepoint;
}

/* Most tracepoints are not exported, so none is referred to by its symbol. */
static struct tracepoint *tracepoint_of(const struct rubato_probe *probe)
{
	struct search search = { .name = probe->name };

	if (probe->function)
		for_each_kernel_tracepoint(compare, &search);
	return search.found;
}

int rubato_probe_attach(const struct rubato_probe *probe, void *data)
{
	struct tracepoint *tracepoint = tracepoint_of(probe);

	return tracepoint ? tracepoint_probe_register(tracepoint, probe->function, data) : -ENOENT;
}

void rubato_probe_detach(const struct rubato_probe *probe, void *data)
{
	tracepoint_probe_unregister(tracepoint_of(probe), probe->function, data);
}

int rubato_probe_attach_all(const struct rubato_probe *table, void *data)
{
	for (const struct rubato_probe *probe = table; probe->name; probe++) {
		int error = rubato_probe_attach(probe, data);

		if (error) {
			while (probe != table)
				rubato_probe_detach(--probe, data);
			rubato_probes_wait();
			return error;
		}
	}
	return 0;
}

void rubato_probe_detach_all(const struct rubato_probe *table, void *data)
{
	for (; table->name; table++)
		rubato_probe_detach(table, data);
}

void rubato_probes_wait(void)
{
	tracepoint_synchronize_unregister();
	/* Marks and reports come from outside any tracepoint, with preemption off. */
	synchronize_rcu();
}

/* Counts only the probes that fit this kernel. */
static const struct rubato_probe *probe_at(unsigned int index)
{
	for (int i = 0; fast_probes && i < ARRAY_SIZE(tables); i++)
		for (const struct rubato_probe *probe = tables[i]; probe->name; probe++)
			if (probe->function && !index--)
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

int rubato_probe_describe(struct rubato_probe_info *info)
{
	const struct rubato_probe *probe = probe_at(info->index);

	if (!probe)
		return -ENOENT;
	info->revision = probe->revision;
	strscpy_pad(info->name, probe->name, sizeof(info->name));
	return 0;
}

int rubato_probe_enable(struct rubato_trace *trace, const struct rubato_enable_probe *request)
{
	const struct rubato_probe *probe = find(request->name, request->revision);
	struct enabled_probe *enabled;
	int error;

	if (request->id < RUBATO_ID_FIRST_FREE || request->id >= RUBATO_ID_WIDE)
		return -EINVAL;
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
	rubato_event_init(&enabled->event, trace, request->id);
	enabled->probe = probe;
	error = rubato_probe_attach(probe, &enabled->event);
	if (error)
		kfree(enabled);
	else
		list_add(&enabled->node, &trace->probes);
	return error;
}

bool rubato_probes_have(const struct rubato_trace *trace, u32 id)
{
	const struct enabled_probe *enabled;

	list_for_each_entry(enabled, &trace->probes, node)
		if (enabled->event.id == id)
			return true;
	return false;
}

void rubato_probes_stop(struct rubato_trace *trace)
{
	struct enabled_probe *enabled;

	list_for_each_entry(enabled, &trace->probes, node) {
		if (enabled->probe)
			rubato_probe_detach(enabled->probe, &enabled->event);
		enabled->probe = NULL;
	}
}

void rubato_probes_free(struct rubato_trace *trace)
{
	struct enabled_probe *enabled, *next;

	list_for_each_entry_safe(enabled, next, &trace->probes, node)
		kfree(enabled);
}
