// SPDX-License-Identifier: GPL-2.0-only
/* The counter "test": each CPU's own, counting at the real frequency in test_cpufreq.ko. */
#include <linux/module.h>
#include <linux/seqlock.h>
#include <linux/tracepoint.h>
#include <trace/events/power.h>

#include "kmod/rubato.h"
#include "test_cpufreq.h"

struct cycles {
	seqcount_t changing;
	u64 since; /* raw time */
	u64 count; /* as of then */
	unsigned int khz;
	bool asleep;
};

static DEFINE_PER_CPU(struct cycles, cycles);
static DEFINE_RAW_SPINLOCK(lock);
static typeof(&test_cpufreq_watch) watch;
static struct tracepoint *idle_tracepoint;

static u64 read_counter(void);

static struct rubato_counter counter = {
	.name = "test",
	.owner = THIS_MODULE,
	.read = read_counter,
	.max_hz = TEST_CPUFREQ_MAX_KHZ * 1000ULL,
	.width = 64,
	.scales = true,
};
module_param_named(width, counter.width, uint, 0444);
module_param_named(stops_in_idle, counter.stops_in_idle, bool, 0444);
module_param_named(announced, counter.announced, bool, 0444);

static bool with_meter;
module_param_named(meter, with_meter, bool, 0444);
MODULE_PARM_DESC(meter, "also stand in for APERF and MPERF");

static u64 count_at(const struct cycles *its, u64 now)
{
	if (its->asleep || now < its->since)
		return its->count;
	return its->count + mul_u64_u32_div(now - its->since, its->khz, NSEC_PER_MSEC);
}

/* Brings a CPU's count up to now, and keeps readers out until end_change(). */
static struct cycles *begin_change(unsigned int cpu, unsigned long *flags) __acquires(&lock)
{
	struct cycles *its = per_cpu_ptr(&cycles, cpu);
	u64 now;

	raw_spin_lock_irqsave(&lock, *flags);
	raw_write_seqcount_begin(&its->changing);
	now = ktime_get_raw_fast_ns();
	its->count = count_at(its, now);
	its->since = now;
	return its;
}

static void end_change(struct cycles *its, unsigned long flags) __releases(&lock)
{
	raw_write_seqcount_end(&its->changing);
	raw_spin_unlock_irqrestore(&lock, flags);
}

static void set_asleep(bool asleep)
{
	unsigned long flags;
	struct cycles *its = begin_change(smp_processor_id(), &flags);

	its->asleep = asleep;
	end_change(its, flags);
}

static u64 read_count(void)
{
	struct cycles *its = this_cpu_ptr(&cycles), copy;
	unsigned int sequence;
	u64 now;

	/* A CPU that reads its counter has woken up. */
	if (its->asleep)
		set_asleep(false);
	do {
		sequence = raw_read_seqcount_begin(&its->changing);
		copy = *its;
		now = ktime_get_raw_fast_ns();
	} while (read_seqcount_retry(&its->changing, sequence));
	/* Not in the loop: amid a change `since` can be after `now`, and the division then traps. */
	return count_at(&copy, now);
}

static u64 read_counter(void)
{
	return read_count() & GENMASK_ULL(counter.width - 1, 0);
}

static void read_meter(u64 *actual, u64 *reference)
{
	*actual = read_count();
	*reference = ktime_get_raw_fast_ns();
}

static const struct rubato_meter meter = { read_meter, NSEC_PER_MSEC };

static void on_change(unsigned int cpu, unsigned int khz)
{
	unsigned long flags;
	struct cycles *its = begin_change(cpu, &flags);

	its->khz = khz;
	end_change(its, flags);
}

static void on_idle(void *unused, unsigned int state, unsigned int cpu)
{
	set_asleep(state != PWR_EVENT_EXIT);
}

static int set_count(const char *text, const struct kernel_param *parameter)
{
	unsigned long flags;
	unsigned int cpu;
	u64 count;
	int error = kstrtou64(text, 0, &count);

	if (error)
		return error;
	for_each_possible_cpu(cpu) {
		struct cycles *its = begin_change(cpu, &flags);

		its->count = count;
		end_change(its, flags);
	}
	return 0;
}
module_param_call(count, set_count, NULL, NULL, 0200);
MODULE_PARM_DESC(count, "write it to reset every CPU's counter, with no warning");

/* By the clock of a guest that counts instructions: those of one call, the loop's apart. */
static u64 read_cost(u64 (*read)(void))
{
	const unsigned int rounds = 1000;
	u64 start, looped, called;

	OPTIMIZER_HIDE_VAR(read);
	local_irq_disable();
	start = ktime_get_raw_ns();
	for (unsigned int round = rounds; round; round--)
		OPTIMIZER_HIDE_VAR(round);
	looped = ktime_get_raw_ns();
	for (unsigned int round = rounds; round; round--)
		read();
	called = ktime_get_raw_ns();
	local_irq_enable();
	return div_u64((called - looped) - (looped - start) + rounds / 2, rounds);
}

static int get_read_costs(char *text, const struct kernel_param *parameter)
{
	return sprintf(text, "%llu %llu\n", read_cost(read_counter),
		       read_cost(ktime_get_boot_fast_ns));
}
module_param_call(read_costs, NULL, get_read_costs, NULL, 0400);
MODULE_PARM_DESC(read_costs, "the nanoseconds that it takes to read this counter, and the clock");

static void find_idle(struct tracepoint *tracepoint, void *unused)
{
	if (!strcmp(tracepoint->name, "cpu_idle"))
		idle_tracepoint = tracepoint;
}

static void release_hardware(void)
{
	if (with_meter)
		rubato_meter_unregister(&meter);
	if (idle_tracepoint) {
		tracepoint_probe_unregister(idle_tracepoint, on_idle, NULL);
		tracepoint_synchronize_unregister();
	}
	watch(NULL);
	symbol_put(test_cpufreq_watch);
}

static int __init test_counter_init(void)
{
	unsigned int cpu;
	int error = 0;

	watch = symbol_get(test_cpufreq_watch);
	if (!watch)
		return -ENODEV;
	for_each_possible_cpu(cpu)
		per_cpu(cycles, cpu).count = (cpu + 1) * 1000000007ULL;
	watch(on_change);

	if (counter.stops_in_idle) {
		for_each_kernel_tracepoint(find_idle, NULL);
		/* The lowest priority: the CPU stops after Rubato's probe has run. */
		error = tracepoint_probe_register_prio(idle_tracepoint, on_idle, NULL, 0);
	}
	if (!error && with_meter)
		error = rubato_meter_register(&meter);
	if (!error)
		error = rubato_counter_register(&counter);
	if (error)
		release_hardware();
	return error;
}

static void __exit test_counter_exit(void)
{
	rubato_counter_unregister(&counter);
	release_hardware();
}

module_init(test_counter_init);
module_exit(test_counter_exit);
MODULE_DESCRIPTION("A counter that scales with the CPU's frequency, for Rubato's tests");
MODULE_LICENSE("GPL");
