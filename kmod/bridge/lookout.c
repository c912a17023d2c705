// SPDX-License-Identifier: GPL-2.0-only
/*
 * For events that can have no witness: marks the time in which a BPF program is attached to one.
 * A program can come and go between any two looks and leave no trace, so a kprobe tells of its
 * arrival. A worker then looks until it has gone. Without kprobes the worker looks all the time.
 */
#include <linux/perf_event.h>

#include "kmod/bridge/lookout.h"
#include "kmod/bridge/witness.h"
#include "kmod/compat.h"

#define LOOK_EVERY (HZ / 10)
/* The kprobe comes a moment before the program. */
#define SUSPICION 3

static void suspect(struct rubato_lookout *lookout, struct rubato_watched *watched, u64 since)
{
	struct rubato_stretch doubt = { .since = since,
					.cpu = RUBATO_ANY_CPU,
					.event = watched->id,
					.cause = RUBATO_CAUSE_BPF };

	if (!watched->suspicion)
		rubato_incomplete_hold(lookout->trace, doubt);
	watched->suspicion = SUSPICION;
}

static void look_at(struct rubato_lookout *lookout, struct rubato_watched *watched)
{
	u64 attached_at = atomic64_xchg(&watched->attached_at, 0);

	if (attached_at)
		suspect(lookout, watched, attached_at);
	else if (rubato_has_bpf(watched->call))
		suspect(lookout, watched, lookout->looked_at);
}

/* With the lock held. Only the worker's looks are far enough apart to lift a suspicion. */
static void look_at_all(struct rubato_lookout *lookout, bool lifts)
{
	u64 now = ktime_get_boot_fast_ns();
	struct rubato_watched *watched;
	bool again = false;

	list_for_each_entry(watched, &lookout->watched, node) {
		look_at(lookout, watched);
		if (lifts && watched->suspicion && !--watched->suspicion)
			rubato_incomplete_release(lookout->trace, RUBATO_CAUSE_BPF, false);
		again |= watched->suspicion || !lookout->has_kprobe;
	}
	lookout->looked_at = now;
	if (again)
		queue_delayed_work(rubato_unbound_wq, &lookout->work, LOOK_EVERY);
}

void rubato_lookout_look(struct rubato_lookout *lookout)
{
	mutex_lock(&lookout->lock);
	look_at_all(lookout, false);
	mutex_unlock(&lookout->lock);
}

static void look_again(struct work_struct *work)
{
	struct rubato_lookout *lookout = container_of(work, struct rubato_lookout, work.work);

	mutex_lock(&lookout->lock);
	look_at_all(lookout, true);
	mutex_unlock(&lookout->lock);
}

static void on_alarm(struct irq_work *alarm)
{
	struct rubato_lookout *lookout = container_of(alarm, struct rubato_lookout, alarm);

	queue_delayed_work(rubato_unbound_wq, &lookout->work, 0);
}

#ifdef CONFIG_HAVE_FUNCTION_ARG_ACCESS_API
static int on_attach(struct kprobe *kprobe, struct pt_regs *regs)
{
	struct rubato_lookout *lookout = container_of(kprobe, struct rubato_lookout, kprobe);
	const struct perf_event *counter = (void *)regs_get_kernel_argument(regs, 0);
	const struct trace_event_call *call;
	struct rubato_watched *watched;

	/* No header vouches for this function's prototype. */
	if (copy_from_kernel_nofault(&call, &counter->tp_event, sizeof(call)))
		return 0;
	list_for_each_entry_rcu(watched, &lookout->watched, node, !preemptible()) {
		if (READ_ONCE(watched->call) != call)
			continue;
		atomic64_cmpxchg(&watched->attached_at, 0, ktime_get_boot_fast_ns());
		/* A task that attaches a program has an online CPU, and no suspend is under way. */
		irq_work_queue(&lookout->alarm);
	}
	return 0;
}
#else
#define on_attach NULL
#endif

static void start(struct rubato_lookout *lookout)
{
	lookout->started = true;
	lookout->kprobe.symbol_name = "perf_event_attach_bpf_prog";
	lookout->kprobe.pre_handler = on_attach;
	lookout->has_kprobe = lookout->kprobe.pre_handler && !register_kprobe(&lookout->kprobe);
}

void rubato_lookout_add(struct rubato_lookout *lookout, struct rubato_watched *watched,
			const struct trace_event_call *call, u32 id)
{
	if (!IS_ENABLED(CONFIG_BPF_EVENTS) || watched->call)
		return;
	mutex_lock(&lookout->lock);
	if (!lookout->started)
		start(lookout);
	watched->call = call;
	watched->id = id;
	list_add_rcu(&watched->node, &lookout->watched);
	if (rubato_has_bpf(call))
		suspect(lookout, watched, 0);
	if (watched->suspicion || !lookout->has_kprobe)
		queue_delayed_work(rubato_unbound_wq, &lookout->work, LOOK_EVERY);
	mutex_unlock(&lookout->lock);
}

void rubato_lookout_remove(struct rubato_lookout *lookout, struct rubato_watched *watched)
{
	if (!watched->call)
		return;
	mutex_lock(&lookout->lock);
	look_at(lookout, watched);
	if (watched->suspicion)
		rubato_incomplete_release(lookout->trace, RUBATO_CAUSE_BPF, false);
	list_del_rcu(&watched->node);
	WRITE_ONCE(watched->call, NULL);
	mutex_unlock(&lookout->lock);
}

void rubato_lookout_init(struct rubato_lookout *lookout, struct rubato_trace *trace)
{
	lookout->trace = trace;
	lookout->looked_at = ktime_get_boot_fast_ns();
	mutex_init(&lookout->lock);
	INIT_LIST_HEAD(&lookout->watched);
	init_irq_work(&lookout->alarm, on_alarm);
	/* It wakes no idle CPU. */
	INIT_DEFERRABLE_WORK(&lookout->work, look_again);
}

void rubato_lookout_stop(struct rubato_lookout *lookout)
{
	if (lookout->has_kprobe)
		unregister_kprobe(&lookout->kprobe);
	lookout->has_kprobe = false;
	irq_work_sync(&lookout->alarm);
	cancel_delayed_work_sync(&lookout->work);
}
