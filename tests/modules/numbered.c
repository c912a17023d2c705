// SPDX-License-Identifier: GPL-2.0-only
/*
 * Writes pairs of events on every CPU without end: "number", counting from 1, and "clock", with
 * CLOCK_BOOTTIME from just before. CPU 0 panics after its `last` number, if that is given.
 */
#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/module.h>

#include "kmod/rubato.h"

#define TALLY_MARK 0x7a11edULL

static unsigned int last;
module_param(last, uint, 0);

/* What a search of the dump finds: the mark, the CPU and the number that it last finished. */
static DEFINE_PER_CPU(u64, tally);
static DEFINE_PER_CPU(struct task_struct *, writer);

static int write_numbers(void *unused)
{
	u64 cpu = raw_smp_processor_id();
	u32 number;

	for (number = 1; !kthread_should_stop(); number++) {
		rubato_value("clock", ktime_get_boottime_ns());
		rubato_value("number", number);
		this_cpu_write(tally, TALLY_MARK << 40 | cpu << 32 | number);
		if (!cpu && number == last)
			panic("numbered: the last number is written");
		/* So that CPU 0 does not finish before the others have begun. */
		if (!cpu && number % 256 == 0)
			msleep(1);
		cond_resched();
	}
	return 0;
}

static void stop_writers(void)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		if (per_cpu(writer, cpu))
			kthread_stop(per_cpu(writer, cpu));
}

static int __init numbered_init(void)
{
	unsigned int cpu;

	for_each_online_cpu(cpu) {
		struct task_struct *task = kthread_run_on_cpu(write_numbers, NULL, cpu,
							      "numbered/%u");

		if (IS_ERR(task)) {
			stop_writers();
			return PTR_ERR(task);
		}
		per_cpu(writer, cpu) = task;
	}
	return 0;
}

module_init(numbered_init);
module_exit(stop_writers);

MODULE_DESCRIPTION("Numbered events, and a panic among them");
MODULE_LICENSE("GPL");
