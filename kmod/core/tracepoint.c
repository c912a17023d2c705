// SPDX-License-Identifier: GPL-2.0-only
/* Finds tracepoints by name, and attaches functions to them. */
#include "kmod/core/tracepoint.h"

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

	if (!tracepoint)
		return -ENOENT;
	return tracepoint_probe_register_prio(tracepoint, probe->function, data,
					      TRACEPOINT_DEFAULT_PRIO + probe->early);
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
