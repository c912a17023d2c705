/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Since when each task has been off the CPU, and so whether its wait is long.
 *
 * A task's entry is written as it leaves the CPU and as it is woken, and read as it comes back.
 * The scheduler orders these three, so there is no lock. Only a wake-up can overtake the task on
 * its way out. That one is ignored, and the whole stretch counts as a wait for a CPU.
 *
 * Tasks share entries. One that finds another's counts as having waited long, like one whose wait
 * is older than the table. Two that race for an entry can at worst have one wait misjudged.
 */
#ifndef RUBATO_KMOD_WAIT_TABLE_H
#define RUBATO_KMOD_WAIT_TABLE_H

#include "common/waits.h"
#include "kmod/core/ring.h"

#define RUBATO_WAIT_ENTRIES 8192
/* Odd, so that it only reorders the entries: a program's threads then share no cache line. */
#define RUBATO_WAIT_STRIDE 33

enum rubato_wait_phase {
	RUBATO_WAIT_FOR_CPU,
	RUBATO_WAIT_ASLEEP,
	RUBATO_WAIT_PROVED, /* woken from a sleep that was long enough */
};

struct rubato_wait {
	u64 since;
	pid_t tid;
	u32 phase;
};

struct rubato_wait_table {
	u64 limit; /* by the table's clock */
	u32 kinds; /* RUBATO_WAITS_* */
	bool steady; /* the clock is the trace's counter, which is cheaper than nanoseconds */
	struct rubato_wait entries[RUBATO_WAIT_ENTRIES];
};

static __always_inline u64 rubato_wait_clock(const struct rubato_wait_table *table)
{
	return likely(table->steady) ? rubato_native_read() : ktime_get_boot_fast_ns();
}

static __always_inline struct rubato_wait *rubato_wait_of(struct rubato_wait_table *table,
							  const struct task_struct *task)
{
	return &table->entries[(u32)task->pid * RUBATO_WAIT_STRIDE % RUBATO_WAIT_ENTRIES];
}

static __always_inline bool rubato_wait_is_of(const struct rubato_wait *wait,
					      const struct task_struct *task)
{
	return READ_ONCE(wait->tid) == task->pid;
}

static __always_inline void rubato_wait_set(struct rubato_wait *wait,
					    const struct task_struct *task, u32 phase, u64 since)
{
	WRITE_ONCE(wait->since, since);
	WRITE_ONCE(wait->tid, task->pid);
	WRITE_ONCE(wait->phase, phase);
}

/* Signed, since two CPUs' clocks may differ by a little. */
static __always_inline bool rubato_wait_has_lasted(const struct rubato_wait_table *table,
						   const struct rubato_wait *wait, u64 now)
{
	return (s64)(now - READ_ONCE(wait->since)) >= (s64)table->limit;
}

/* The state that sched_switch reports as D. */
static __always_inline bool rubato_task_is_blocked(const struct task_struct *task)
{
	return task_state_index((struct task_struct *)task) == fls(TASK_UNINTERRUPTIBLE);
}

/* For a task that is asleep: whether that sleep is one to tell of. */
static __always_inline bool rubato_sleep_is_long(const struct rubato_wait_table *table,
						 const struct rubato_wait *wait,
						 const struct task_struct *task, u64 now)
{
	if (rubato_wait_is_of(wait, task) && !rubato_wait_has_lasted(table, wait, now))
		return false;
	if (table->kinds & RUBATO_WAITS_OFFCPU)
		return true;
	return (table->kinds & RUBATO_WAITS_BLOCKED) && rubato_task_is_blocked(task);
}

/* For a task that is ready to run: whether its stretch off the CPU is one to tell of. */
static __always_inline bool rubato_stretch_is_long(const struct rubato_wait_table *table,
						   const struct rubato_wait *wait,
						   const struct task_struct *task, u64 now)
{
	if (rubato_wait_is_of(wait, task)) {
		if (READ_ONCE(wait->phase) == RUBATO_WAIT_PROVED)
			return true;
		if (!rubato_wait_has_lasted(table, wait, now))
			return false;
	} else if (READ_ONCE(wait->tid)) {
		/* The entry that was pushed out may have been proved. */
		return true;
	}
	return table->kinds & (RUBATO_WAITS_OFFCPU | RUBATO_WAITS_RUNNABLE);
}

#endif
