// SPDX-License-Identifier: GPL-2.0-only
/*
 * Takes the checkpoints that sealing does not: at a panic, at a reboot, and from time to time.
 *
 * Every traced CPU has a timer that serves all rings, since any of them may be the one that hangs.
 * The timers are deferrable, so they never wake a CPU.
 */
#include <linux/panic_notifier.h>
#include <linux/reboot.h>
#include <linux/suspend.h>
#include <linux/timer.h>

#include "kmod/compat.h"
#include "kmod/core/part.h"
#include "kmod/reserved/reserved.h"

#define PERIOD (HZ / 10)

/* There is one region, and so one such trace. It is set while the timers and notifiers are. */
static struct rubato_reserved *guarded;
static DEFINE_PER_CPU(struct timer_list, timers);
static unsigned long last_round;

static void on_timer(struct timer_list *timer)
{
	unsigned long now = jiffies;

	/* One CPU's round does for all. It is no harm if two take it. */
	if (now - READ_ONCE(last_round) >= PERIOD / 2) {
		WRITE_ONCE(last_round, now);
		for (u32 i = 0; i < guarded->manifest.ring_count; i++)
			rubato_checkpoint(&guarded->kept[i]);
	}
	mod_timer(timer, now + PERIOD);
}

/* The timer of a CPU that went offline has moved to another, and is fetched back. */
static void start_timer(struct rubato_trace *trace, unsigned int cpu)
{
	struct timer_list *timer = per_cpu_ptr(&timers, cpu);

	if (!trace->reserved || !rubato_trace_ring(trace, cpu, RUBATO_CHANNEL_EVENTS) ||
	    trace->description.state == RUBATO_STATE_NEW)
		return;
	rubato_timer_delete_sync(timer);
	timer->expires = jiffies + PERIOD;
	add_timer_on(timer, cpu);
}

static int go_down(u64 ending)
{
	for (u32 i = 0; i < guarded->manifest.ring_count; i++)
		rubato_checkpoint_last(&guarded->kept[i], ending);
	return NOTIFY_DONE;
}

static int on_panic(struct notifier_block *block, unsigned long unused, void *text)
{
	return go_down(RUBATO_ENDING_PANIC);
}

static int on_reboot(struct notifier_block *block, unsigned long action, void *command)
{
	return go_down(RUBATO_ENDING_REBOOT);
}

/* The image would lack the region, and the kernel would resume with noise for a ring's pointers. */
static int on_sleep(struct notifier_block *block, unsigned long event, void *unused)
{
	if (event != PM_HIBERNATION_PREPARE)
		return NOTIFY_DONE;
	pr_warn("rubato: stop the trace that has --survive-reset before hibernating\n");
	return notifier_from_errno(-EBUSY);
}

/* Just after the core's, which stops the events. */
static struct notifier_block panic_block = { .notifier_call = on_panic, .priority = INT_MAX - 1 };
static struct notifier_block reboot_block = { .notifier_call = on_reboot, .priority = INT_MIN };
static struct notifier_block sleep_block = { .notifier_call = on_sleep };

static int join(struct rubato_trace *trace)
{
	unsigned int cpu;

	if (!trace->reserved)
		return 0;
	guarded = trace->reserved;
	atomic_notifier_chain_register(&panic_notifier_list, &panic_block);
	register_reboot_notifier(&reboot_block);
	register_pm_notifier(&sleep_block);
	for_each_possible_cpu(cpu)
		timer_setup(per_cpu_ptr(&timers, cpu), on_timer, TIMER_DEFERRABLE | TIMER_PINNED);
	return 0;
}

static void started(struct rubato_trace *trace)
{
	unsigned int cpu;

	for_each_online_cpu(cpu)
		start_timer(trace, cpu);
}

/* The trace has left the list, so hotplug starts no timer again. */
void rubato_guard_stop(struct rubato_reserved *reserved)
{
	unsigned int cpu;

	if (guarded != reserved)
		return;
	for_each_possible_cpu(cpu)
		rubato_timer_delete_sync(per_cpu_ptr(&timers, cpu));
	unregister_pm_notifier(&sleep_block);
	unregister_reboot_notifier(&reboot_block);
	atomic_notifier_chain_unregister(&panic_notifier_list, &panic_block);
	guarded = NULL;
}

static u64 features(void)
{
	return RUBATO_FEATURE_RESERVED;
}

const struct rubato_part rubato_reserved_part = {
	.features = features,
	.join = join,
	.started = started,
	.cpu_returned = start_timer,
};
