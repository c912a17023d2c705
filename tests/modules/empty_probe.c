// SPDX-License-Identifier: GPL-2.0-only
/* Probes that do nothing: what reaching any tracer costs, and so the benchmarks' floor. */
#include <linux/module.h>
#include <linux/tracepoint.h>

static bool syscalls, sched;
module_param(syscalls, bool, 0444);
MODULE_PARM_DESC(syscalls, "Attach to sys_enter and sys_exit");
module_param(sched, bool, 0444);
MODULE_PARM_DESC(sched, "Attach to sched_switch and sched_waking");

static void on_syscall(void *data, struct pt_regs *regs, long value)
{
}

static void on_switch(void *data, bool preempt, struct task_struct *prev, struct task_struct *next,
		      unsigned int prev_state)
{
}

static void on_waking(void *data, struct task_struct *task)
{
}

static struct probe {
	const char *name;
	void *function;
	const bool *wanted;
	struct tracepoint *attached;
} probes[] = {
	{ "sys_enter", on_syscall, &syscalls },
	{ "sys_exit", on_syscall, &syscalls },
	{ "sched_switch", on_switch, &sched },
	{ "sched_waking", on_waking, &sched },
};

static void attach(struct tracepoint *tracepoint, void *data)
{
	struct probe *probe = data;

	if (!strcmp(tracepoint->name, probe->name) &&
	    !tracepoint_probe_register(tracepoint, probe->function, NULL))
		probe->attached = tracepoint;
}

static void detach_all(void)
{
	struct probe *probe;

	for (probe = probes; probe < probes + ARRAY_SIZE(probes); probe++)
		if (probe->attached)
			tracepoint_probe_unregister(probe->attached, probe->function, NULL);
	tracepoint_synchronize_unregister();
}

static int __init empty_probe_init(void)
{
	struct probe *probe;

	for (probe = probes; probe < probes + ARRAY_SIZE(probes); probe++) {
		if (!*probe->wanted)
			continue;
		for_each_kernel_tracepoint(attach, probe);
		if (!probe->attached) {
			detach_all();
			return -ENOENT;
		}
	}
	return 0;
}

module_init(empty_probe_init);
module_exit(detach_all);
MODULE_DESCRIPTION("Empty tracepoint probes");
MODULE_LICENSE("GPL");
