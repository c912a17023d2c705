/* SPDX-License-Identifier: GPL-2.0-only */
/* The module as the host of common/ring.h. */
#ifndef RUBATO_KMOD_RING_H
#define RUBATO_KMOD_RING_H

#include <linux/irq_work.h>
#include <linux/sched.h>
#include <linux/timex.h>
#include <linux/wait.h>

#include "common/ring_write.h"
#include "kmod/core/trace.h"

/*
 * The architecture's own counter, which probes read inline. The ordered read waits for earlier
 * instructions, as an anchor must; an event can do without.
 */
#if defined(CONFIG_X86_TSC)
#include <asm/msr.h>
#include <asm/tsc.h>
#define rubato_native_read() rdtsc()
#define rubato_native_read_ordered() rdtsc_ordered()
#elif defined(CONFIG_ARM_ARCH_TIMER)
#include <asm/arch_timer.h>
#include <asm/cputype.h>
#define rubato_native_read() __arch_counter_get_cntvct_stable()
#define rubato_native_read_ordered() rubato_native_read()
#else
#define rubato_native_read() 0ULL
#define rubato_native_read_ordered() 0ULL
#endif

/*
 * The generation of a ring whose counter is not steady is odd, and that of a reading never is. So
 * one comparison tells the inline path both that it may read the counter and that the anchor holds.
 * A reading's epoch is made of an odd generation, and so never fits a steady ring.
 */
#define RUBATO_GENERATION_UNSTEADY 1
#define RUBATO_GENERATION_STEP 2

struct rubato_cpu_ring {
	struct rubato_ring ring;
	/* Any CPU raises it to make the next event anchor. See RUBATO_GENERATION_STEP. */
	atomic_t generation;

	u64 (*read)(void); /* its counter's */
	const unsigned long *tick; /* jiffies if it is narrow, or else a constant */

	struct rubato_trace *trace;
	unsigned int cpu;
	int node;
	struct rubato_pages pages;

	/* Time: see time/anchor.c. */
	atomic_t breaks; /* raised when the counter may have stopped or jumped */
	bool idle;
	bool changing; /* between a transition's announcement and its end */
	atomic64_t own_offset;
	atomic64_t *offset; /* own_offset, or the trace's for a shared counter */
	struct rubato_anchor parting; /* the CPU's last, while it is offline */
	u64 measure_at; /* the counter value from which an event reads the meter */
	struct rubato_measurement *measured; /* freed with the ring */

	u32 restated; /* frequency channel: 1 + the position of the last packet with a restatement */
	raw_spinlock_t untraced; /* see rubato_cpu_ring_take_turn() */

	/* The reader's. */
	struct irq_work wake;
	wait_queue_head_t readers;
	u64 wake_at;
	struct mutex lock;
	struct rubato_cursor cursor;

	phys_addr_t physical; /* its own address; it is in one piece */
	struct rubato_kept_ring *kept; /* if it is in reserved RAM */
};

struct rubato_cpu_ring *rubato_cpu_ring_create(struct rubato_trace *trace, unsigned int cpu,
					       enum rubato_channel channel);
void rubato_cpu_ring_free(struct rubato_cpu_ring *ring);
bool rubato_cpu_ring_ready(struct rubato_cpu_ring *ring);
/* Makes its reader look again, if it can have one that waits. With preemption off. */
void rubato_cpu_ring_wake(struct rubato_cpu_ring *ring);
int rubato_cpu_ring_count_lost(struct rubato_cpu_ring *ring, u64 count);
int rubato_cpu_ring_cut(struct rubato_cpu_ring *ring, bool close, struct rubato_ring_cut *cut);

/*
 * A CPU that is not traced has only a frequency ring, which its reader must cut without
 * interrupting that CPU. So all who write such a ring take turns, with a lock. For a traced CPU's
 * ring this only calls the function. With preemption off.
 */
void rubato_cpu_ring_take_turn(struct rubato_cpu_ring *ring, void (*function)(void *argument),
			       void *argument);

static __always_inline struct rubato_cpu_ring *to_cpu_ring(struct rubato_ring *ring)
{
	return container_of(ring, struct rubato_cpu_ring, ring);
}

/*
 * What a ring asks of time/, beside rubato_host_anchor() and rubato_host_sighting(). These are
 * bound by the linker and not through the table of parts, since events call some of them and no
 * build is without them.
 */
int rubato_anchor_init_ring(struct rubato_cpu_ring *ring);
/* Notes the time that other CPUs are to use for this ring from now on. */
void rubato_anchor_part(struct rubato_cpu_ring *ring);
/* On the ring's CPU, with preemption off. */
void rubato_measure_with_event(struct rubato_cpu_ring *ring, u64 counter);
/*
 * With preemption off. On `cpu` it reports all that is measured up to now, and elsewhere does
 * nothing. Returns false if it has interrupted a measurement, and so has to be called again.
 */
bool rubato_measure_flush(struct rubato_trace *trace, unsigned int cpu);

static __always_inline bool rubato_host_steady_count(struct rubato_ring *ring, u64 *count)
{
	if (unlikely(atomic_read(&to_cpu_ring(ring)->generation) != ring->last.generation))
		return false;
	*count = rubato_native_read();
	return true;
}

static __always_inline u64 rubato_host_count(struct rubato_ring *ring)
{
	return to_cpu_ring(ring)->read();
}

/* Both terms only grow, so the sum stays the same only if both do. */
static __always_inline u32 rubato_cpu_ring_epoch(const struct rubato_cpu_ring *ring, u32 generation)
{
	return generation + data_race(*ring->tick);
}

/* If no change of rate has been announced by now, there was none before the count. */
static __always_inline bool rubato_host_anchor_holds(struct rubato_ring *ring)
{
	const struct rubato_cpu_ring *host = to_cpu_ring(ring);

	return rubato_cpu_ring_epoch(host, atomic_read(&host->generation)) == ring->last.epoch;
}

static __always_inline void rubato_host_slow_path(struct rubato_ring *ring, u64 now)
{
	struct rubato_cpu_ring *host = to_cpu_ring(ring);

	if (unlikely(now >= host->measure_at))
		rubato_measure_with_event(host, now);
}

static __always_inline const struct task_struct *rubato_host_current(void)
{
	return current;
}

static __always_inline s32 rubato_host_task_id(const struct task_struct *task)
{
	return task->pid;
}

/*
 * Hashing the task on every event costs a few instructions, and saves probes on rename, exec,
 * fork and cgroup moves that would have to reach into every CPU's cache. The multiplier is odd,
 * so a change to any one term always changes the key.
 */
static __always_inline u64 rubato_host_task_key(const struct task_struct *task)
{
	const u64 multiplier = 0x61c88647;
	const struct {
		u64 low, high;
	} __packed *comm = (const void *)task->comm;
	u64 key = (u32)task->pid * (u32)multiplier + comm->low;

	key = (key * multiplier ^ comm->high) + task->start_time;
#ifdef CONFIG_CGROUPS
	key ^= (__force unsigned long)data_race(task->cgroups);
#endif
	return key;
}

#endif
