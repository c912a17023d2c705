// SPDX-License-Identifier: GPL-2.0-only
/*
 * Writes self-checking records on every CPU from task, softirq, IRQ and NMI context at once.
 * Writing N to the parameter `run` returns after each CPU's task has written N; reading it gives
 * a line for each CPU, with the number that each context wrote.
 */
#include <linux/hrtimer.h>
#include <linux/module.h>
#include <linux/workqueue.h>
#ifdef CONFIG_X86
#include <asm/apic.h>
#include <asm/nmi.h>
#endif

#include "kmod/rubato.h"
#include "tests/ring/pattern.h"

enum {
	TASK,
	SOFTIRQ,
	IRQ,
	NMI
};

struct writer {
	struct work_struct work;
	struct hrtimer timers[2];
	u32 numbers[PATTERN_CONTEXTS];
};

static DEFINE_PER_CPU(struct writer, writers);
static unsigned int rounds;

static void write_record(unsigned int context)
{
	char name[PATTERN_NAME_SIZE];
	s64 value = pattern_value(context, current->pid, raw_cpu_ptr(&writers)->numbers[context]++);

	pattern_name(name, value);
	rubato_value(name, value);
}

static enum hrtimer_restart on_timer(struct hrtimer *timer)
{
	/* Now and then enough to close a packet while another writer is interrupted. */
	unsigned int context = in_hardirq() ? IRQ : SOFTIRQ;
	int count = this_cpu_read(writers.numbers[TASK]) % 16 ? 1 : 40;

	while (count--)
		write_record(context);
	hrtimer_forward_now(timer, context == IRQ ? 370 * NSEC_PER_USEC : 530 * NSEC_PER_USEC);
	return HRTIMER_RESTART;
}

#ifdef CONFIG_X86
static int on_nmi(unsigned int type, struct pt_regs *regs)
{
	write_record(NMI);
	return NMI_HANDLED;
}

static void send_nmi(unsigned int cpu)
{
	preempt_disable();
	apic->send_IPI_mask(cpumask_of(cpu), NMI_VECTOR);
	preempt_enable();
}
#else
static void send_nmi(unsigned int cpu)
{
}
#endif

static void write_from_task(struct work_struct *work)
{
	static const enum hrtimer_mode modes[] = { HRTIMER_MODE_REL_PINNED_HARD,
						   HRTIMER_MODE_REL_PINNED_SOFT };
	struct writer *writer = container_of(work, struct writer, work);
	unsigned int other = (raw_smp_processor_id() + 1) % num_online_cpus();

	for (int i = 0; i < ARRAY_SIZE(modes); i++) {
#ifdef HAVE_hrtimer_setup
		hrtimer_setup(&writer->timers[i], on_timer, CLOCK_MONOTONIC, modes[i]);
#else
		hrtimer_init(&writer->timers[i], CLOCK_MONOTONIC, modes[i]);
		writer->timers[i].function = on_timer;
#endif
		hrtimer_start(&writer->timers[i], 0, modes[i]);
	}
	for (unsigned int round = 0; round < rounds; round++) {
		write_record(TASK);
		if (round % 29 == 0)
			send_nmi(other);
		/* Lets the reader in about once for each ringful. */
		if (round % 1024 == 0)
			schedule_timeout_uninterruptible(1);
	}
	for (int i = 0; i < ARRAY_SIZE(modes); i++)
		hrtimer_cancel(&writer->timers[i]);
}

static int run(const char *text, const struct kernel_param *parameter)
{
	int error = kstrtouint(text, 0, &rounds);
	unsigned int cpu;

	if (error)
		return error;
	for_each_online_cpu(cpu) {
		INIT_WORK(&per_cpu(writers, cpu).work, write_from_task);
		schedule_work_on(cpu, &per_cpu(writers, cpu).work);
	}
	for_each_online_cpu(cpu)
		flush_work(&per_cpu(writers, cpu).work);
	/* The last NMIs are still on their way. */
	schedule_timeout_uninterruptible(HZ / 4);
	return 0;
}

static int show(char *text, const struct kernel_param *parameter)
{
	unsigned int cpu;
	int length = 0;

	for_each_online_cpu(cpu) {
		const u32 *numbers = per_cpu(writers, cpu).numbers;

		length += sysfs_emit_at(text, length, "%u %u %u %u\n", numbers[TASK],
					numbers[SOFTIRQ], numbers[IRQ], numbers[NMI]);
	}
	return length;
}

static const struct kernel_param_ops run_operations = { .set = run, .get = show };
module_param_cb(run, &run_operations, NULL, 0600);

#ifdef CONFIG_X86
static int __init ring_stress_init(void)
{
	return register_nmi_handler(NMI_LOCAL, on_nmi, 0, "ring_stress");
}

static void __exit ring_stress_exit(void)
{
	unregister_nmi_handler(NMI_LOCAL, "ring_stress");
}

module_init(ring_stress_init);
module_exit(ring_stress_exit);
#endif

MODULE_DESCRIPTION("Writes to Rubato's rings from every context at once");
MODULE_LICENSE("GPL");
