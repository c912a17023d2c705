// SPDX-License-Identifier: GPL-2.0-only
/*
 * Writes events that say when they really happened, on the CPU that writes to /proc/true_time:
 *
 *	stamp MS GAP_US BURST SPIN_US	for MS, sleep about GAP_US, then write BURST events that
 *					are about SPIN_US apart
 *	token FIRST COUNT		take every second turn with a token, from FIRST on
 *	report CPU KHZ			make cpufreq's tracepoint report that, true or not
 *
 * An event's value is CLOCK_BOOTTIME just before it, shifted left by 16 bits. Those bits say how
 * long the CPU's previous event took to write, so its counter was read within that time.
 */
#include <linux/delay.h>
#include <linux/freezer.h>
#include <linux/module.h>
#include <linux/prandom.h>
#include <linux/proc_fs.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>
#include <trace/events/power.h>

#include "kmod/rubato.h"

static DEFINE_PER_CPU(u16, previous_ns);
static DECLARE_WAIT_QUEUE_HEAD(players);
static unsigned int token;

static void stamp(const char *name)
{
	unsigned long flags;
	u64 before;

	local_irq_save(flags);
	before = ktime_get_boot_fast_ns();
	rubato_value(name, before << 16 | __this_cpu_read(previous_ns));
	__this_cpu_write(previous_ns, min_t(u64, ktime_get_boot_fast_ns() - before, U16_MAX));
	local_irq_restore(flags);
}

static void stamp_for(unsigned int ms, unsigned int gap_us, unsigned int burst,
		      unsigned int spin_us)
{
	ktime_t end = ktime_add_ms(ktime_get(), ms);
	struct rnd_state dice;

	prandom_seed_state(&dice, raw_smp_processor_id() + 1);
	while (ktime_before(ktime_get(), end) && !fatal_signal_pending(current)) {
		unsigned int gap = 1 + prandom_u32_state(&dice) % (2 * gap_us + 1);

		usleep_range_state(gap, gap, TASK_INTERRUPTIBLE);
		try_to_freeze();
		for (unsigned int i = 0; i < burst; i++) {
			stamp("");
			if (spin_us)
				udelay(prandom_u32_state(&dice) % (2 * spin_us + 1));
		}
	}
}

static int pass_token(unsigned int first, unsigned int count)
{
	char name[16];

	for (unsigned int turn = first; turn < count; turn += 2) {
		if (wait_event_interruptible(players, READ_ONCE(token) == turn))
			return -EINTR;
		snprintf(name, sizeof(name), "%u", turn);
		stamp(name);
		WRITE_ONCE(token, turn + 1);
		wake_up_all(&players);
	}
	return 0;
}

static ssize_t command(struct file *file, const char __user *text, size_t size, loff_t *offset)
{
	unsigned int number[4];
	char line[64] = "";
	int error = 0;

	if (size >= sizeof(line) || copy_from_user(line, text, size))
		return -EINVAL;
	if (sscanf(line, "stamp %u %u %u %u", number, number + 1, number + 2, number + 3) == 4)
		stamp_for(number[0], number[1], number[2], number[3]);
	else if (sscanf(line, "token %u %u", number, number + 1) == 2)
		error = pass_token(number[0], number[1]);
	else if (sscanf(line, "report %u %u", number, number + 1) == 2)
		trace_cpu_frequency(number[1], number[0]);
	else
		error = -EINVAL;
	return error ?: size;
}

static const struct proc_ops operations = { .proc_write = command };

static int __init true_time_init(void)
{
	return proc_create("true_time", 0200, NULL, &operations) ? 0 : -ENOMEM;
}

static void __exit true_time_exit(void)
{
	remove_proc_entry("true_time", NULL);
}

module_init(true_time_init);
module_exit(true_time_exit);
MODULE_DESCRIPTION("Events that carry their true time, for Rubato's tests");
MODULE_LICENSE("GPL");
