// SPDX-License-Identifier: MIT
#include "consumer/analysis/path/cause.h"

const struct cause_words cause_words[CAUSES] = {
	[CAUSE_UNSEEN] = { "unknown", "not seen in the trace",
			   "Record all CPUs and tasks, with a --buffer that loses no events." },
	[CAUSE_BLOCKED] = { "unknown", "blocked",
			    "Look up where in the kernel it waited, with --view offcpu." },
	[CAUSE_RUNNING] = { "running", "running",
			    "Make that work shorter, or do it where nobody waits for it. "
			    "--view profile shows where the time goes." },
	[CAUSE_SLEEPING] = { "sleeping", "asleep",
			     "Shorten that sleep or timeout, or wait for an event in its place." },
	[CAUSE_LOCK] = { "lock", "waiting for a lock",
			 "Hold the lock for less time, or split it. "
			 "--view locks shows who waits for it, and where." },
	[CAUSE_RUNNABLE] = { "runnable", "waiting for a CPU",
			     "Give these tasks separate CPUs (taskset), or change their priorities "
			     "(nice, chrt)." },
	[CAUSE_INTERRUPT] = { "interrupt", "held up by interrupts",
			      "Move the interrupt to another CPU (/proc/irq/N/smp_affinity), or make it "
			      "rarer or shorter. --view irq lists the handlers." },
	[CAUSE_QUOTA] = { "quota", "throttled",
			  "Raise that limit, or let the task use less CPU time in each period." },
	[CAUSE_IDLE] = { "idle", "waiting for an idle CPU",
			 "Keep the CPU out of its deepest idle states (/dev/cpu_dma_latency). "
			 "In a virtual machine, check the host's load." },
	[CAUSE_FREQUENCY] = { "frequency", "slowed by a frequency limit",
			      "Find what set the limit: scaling_max_freq, a power profile or heat. "
			      "--view frequency shows for how long it held." },
	[CAUSE_THERMAL] = { "thermal", "slowed by a thermal cap",
			    "Use less power before that moment, cool the device better, or raise the "
			    "zone's trip point. --view counters shows the temperatures." },
	[CAUSE_STEAL] = { "steal", "held up by the hypervisor",
			  "Move this machine to a host with less load, or give it CPUs of its own." },
	[CAUSE_RECLAIM] = { "reclaim", "reclaiming memory",
			    "Free some memory, or raise the limit. --view memory shows who reclaims." },
	[CAUSE_FAULT] = { "fault", "held up by page faults",
			  "Touch or lock those pages beforehand (MAP_POPULATE, mlock), or give the "
			  "page cache more memory." },
	[CAUSE_SWAP] = { "swap", "held up by swap",
			 "Give it more memory, or keep it out of swap (memory.swap.max, mlock)." },
	[CAUSE_MEMORY_LIMIT] = { "memory-limit", "throttled at its cgroup's memory limit",
				 "Raise memory.high, or use less memory." },
	[CAUSE_OOM] = { "oom", "out of memory", "Give it more memory, or find what grew." },
	[CAUSE_BLOCK] = { "block", "waiting for disks",
			  "Make fewer and larger requests, sync less often, or use a faster disk. "
			  "--view block shows who else uses it." },
	[CAUSE_IO_LIMIT] = { "io-limit", "throttled at its cgroup's I/O limit",
			     "Raise io.max, or read and write less." },
	[CAUSE_DIRTY] = { "dirty", "throttled for its dirty pages",
			  "Write less, use a faster disk, or raise vm.dirty_bytes." },
	[CAUSE_NETWORK] = { "network", "waiting for the network",
			    "Look at that peer, and at the way to it. --view net lists the connections." },
	[CAUSE_GPU] = { "gpu", "waiting for the GPU",
			"Give the GPU less to do, or raise its clock. --view frames shows who uses it." },
	[CAUSE_STOPPED] = { "stopped", "stopped",
			    "Find out why it was stopped: by a signal, a debugger or a frozen cgroup." },
};

enum cause cause_of_reason(enum reason reason)
{
	static const u8 causes[REASONS] = {
		[REASON_NONE] = CAUSE_RUNNING,	    [REASON_FAULT] = CAUSE_FAULT,
		[REASON_SWAP] = CAUSE_SWAP,	    [REASON_MEMORY_LIMIT] = CAUSE_MEMORY_LIMIT,
		[REASON_IO_LIMIT] = CAUSE_IO_LIMIT, [REASON_DIRTY] = CAUSE_DIRTY,
		[REASON_STOPPED] = CAUSE_STOPPED,   [REASON_NETWORK] = CAUSE_NETWORK,
		[REASON_STEAL] = CAUSE_STEAL,	    [REASON_OOM] = CAUSE_OOM,
		[REASON_GPU] = CAUSE_GPU,
	};

	return causes[reason];
}

enum cause cause_of_wait(const struct wait *wait)
{
	static const u8 causes[WAIT_KINDS] = {
		[WAIT_SLEEP] = CAUSE_SLEEPING,	[WAIT_BLOCKED] = CAUSE_BLOCKED,
		[WAIT_DISK] = CAUSE_BLOCK,	[WAIT_RUNNABLE] = CAUSE_RUNNABLE,
		[WAIT_RECLAIM] = CAUSE_RECLAIM, [WAIT_INTERRUPTED] = CAUSE_INTERRUPT,
	};

	if (wait->reason)
		return cause_of_reason(wait->reason);
	if (wait->kind <= WAIT_BLOCKED && wait->intent == INTENT_LOCK)
		return CAUSE_LOCK;
	if (wait->kind == WAIT_BLOCKED && wait->intent == INTENT_CHOICE)
		return CAUSE_SLEEPING;
	return causes[wait->kind];
}
