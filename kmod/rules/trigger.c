// SPDX-License-Identifier: GPL-2.0-only
/* Pins a flight recorder when an event or a span asks for it. */
#include <linux/kdebug.h>
#include <linux/slab.h>
#include <trace/events/error_report.h>

#include "common/payload.h"
#include "kmod/core/defer.h"
#include "kmod/core/tracepoint.h"
#include "kmod/rules/marks.h"
#include "kmod/rules/trigger.h"

enum {
	DISARMED,
	ARMED,
	FIRING,
	FIRED
};

static void for_each_events_ring(struct rubato_trace *trace, bool pin, u32 keep)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		struct rubato_cpu_ring *ring = rubato_trace_ring(trace, cpu, RUBATO_CHANNEL_EVENTS);

		if (ring && pin)
			rubato_ring_pin(&ring->ring, keep);
		else if (ring)
			rubato_ring_unpin(&ring->ring);
	}
}

void rubato_trigger_fire(struct rubato_triggers *triggers, u8 trigger, u32 id, u64 duration_ns)
{
	struct rubato_trigger event = { trigger, id, duration_ns };
	const struct rubato_record record = { RUBATO_ID_TRIGGER, sizeof(event), &event };
	struct rubato_cpu_ring *ring = __this_cpu_read(triggers->trace->cpus->active);
	struct rubato_trigger_status *last = &triggers->last;
	u64 now = ktime_get_boot_fast_ns();

	/* Pairs with the release in rubato_trigger_arm(). */
	if (atomic_read_acquire(&triggers->state) != ARMED || now < triggers->not_before ||
	    atomic_cmpxchg(&triggers->state, ARMED, FIRING) != ARMED) {
		atomic64_inc(&triggers->held_off);
		return;
	}
	if (ring)
		rubato_records_write(ring, &record, 1, NULL, false);
	for_each_events_ring(triggers->trace, true, triggers->keep);

	last->fired++;
	last->time = now;
	last->duration_ns = duration_ns;
	last->id = id;
	last->cpu = smp_processor_id();
	last->tid = current->pid;
	last->trigger = trigger;
	/* Pairs with the acquire in settled_state(). */
	atomic_set_release(&triggers->state, FIRED);
	rubato_defer(&triggers->wake);
}

void rubato_triggers_wake(struct rubato_trace *trace)
{
	/* Pairs with rubato_triggers_allocate(). */
	struct rubato_triggers *triggers = smp_load_acquire(&trace->triggers);

	if (triggers)
		rubato_defer(&triggers->wake);
}

/* Oopses and warnings */

static void fire_for_oops(struct rubato_triggers *triggers)
{
	preempt_disable_notrace();
	if (rubato_trace_is_running(triggers->trace))
		rubato_trigger_fire(triggers, RUBATO_TRIGGER_OOPS, 0, 0);
	preempt_enable_notrace();
}

static int on_die(struct notifier_block *block, unsigned long reason, void *arguments)
{
	if (reason == DIE_OOPS)
		fire_for_oops(container_of(block, struct rubato_triggers, oops));
	return NOTIFY_DONE;
}

static void on_report(void *triggers, enum error_detector detector, unsigned long address)
{
	fire_for_oops(triggers);
}

static const struct rubato_probe report_probe = RUBATO_PROBE(error_report_end, on_report);

static int watch_oopses(struct rubato_triggers *triggers, bool on)
{
	int error;

	if (on == !!triggers->oops.notifier_call)
		return 0;
	if (!on) {
		unregister_die_notifier(&triggers->oops);
		rubato_probe_detach(&report_probe, triggers);
		triggers->oops.notifier_call = NULL;
		return 0;
	}
	error = rubato_probe_attach(&report_probe, triggers);
	if (error)
		return error;
	triggers->oops.notifier_call = on_die;
	return register_die_notifier(&triggers->oops);
}

/* Requests */

static void wake_owner(struct irq_work *work)
{
	struct rubato_triggers *triggers = container_of(work, struct rubato_triggers, wake);

	wake_up_interruptible_poll(&triggers->trace->fired, EPOLLIN | EPOLLRDNORM);
}

int rubato_triggers_allocate(struct rubato_trace *trace)
{
	const struct rubato_counter_description *counter = &trace->description.counter;
	struct rubato_triggers *triggers;

	if (trace->description.mode != RUBATO_MODE_OVERWRITE)
		return -EOPNOTSUPP;
	if (trace->triggers)
		return 0;
	triggers = kzalloc(sizeof(*triggers), GFP_KERNEL);
	if (!triggers)
		return -ENOMEM;
	triggers->trace = trace;
	triggers->steady = trace->time.steady && counter->max_hz >= USEC_PER_SEC;
	triggers->mult = div64_u64((u64)NSEC_PER_SEC << RUBATO_SPAN_SHIFT,
				   triggers->steady ? counter->max_hz : NSEC_PER_SEC);
	init_irq_work(&triggers->wake, wake_owner);
	/* Pairs with rubato_triggers_poll() and rubato_triggers_wake(), which hold no lock. */
	smp_store_release(&trace->triggers, triggers);
	return 0;
}

/* FIRING lasts only as long as a probe does. */
static int settled_state(struct rubato_triggers *triggers)
{
	return atomic_cond_read_acquire(&triggers->state, VAL != FIRING);
}

int rubato_trigger_arm(struct rubato_trace *trace, const struct rubato_arm *arm)
{
	struct rubato_triggers *triggers;
	int error, state;

	if (arm->keep > trace->description.geometry[RUBATO_CHANNEL_EVENTS].subbuf_count - 2)
		return -EINVAL;
	if (trace->description.state == RUBATO_STATE_STOPPED)
		return -EBUSY;
	error = rubato_triggers_allocate(trace);
	if (error)
		return error;
	error = watch_oopses(trace->triggers, arm->request.flags & RUBATO_ARM_OOPS);
	if (error)
		return error;

	triggers = trace->triggers;
	do
		state = settled_state(triggers);
	while (atomic_cmpxchg(&triggers->state, state, DISARMED) != state);
	for_each_events_ring(trace, false, 0);
	triggers->not_before = arm->not_before;
	triggers->keep = arm->keep;
	atomic_set_release(&triggers->state, ARMED);
	return 0;
}

int rubato_trigger_request(struct rubato_trace *trace, const struct rubato_fire *fire)
{
	if (!trace->triggers || fire->trigger >= RUBATO_TRIGGERS_MAX)
		return -EINVAL;
	preempt_disable();
	if (rubato_trace_is_running(trace))
		rubato_trigger_fire(trace->triggers, fire->trigger, fire->id, fire->duration_ns);
	preempt_enable();
	return 0;
}

int rubato_trigger_status(struct rubato_trace *trace, struct rubato_trigger_status *status)
{
	struct rubato_triggers *triggers = trace->triggers;
	struct rubato_trigger_status answer = {};
	int state;

	if (triggers) {
		/* It can fire once, at most, while the caller holds the lock that arming needs. */
		do {
			state = settled_state(triggers);
			answer = triggers->last;
			smp_rmb(); /* Pairs with the cmpxchg in rubato_trigger_fire(). */
		} while (atomic_read(&triggers->state) != state);
		answer.pending = state == FIRED;
		answer.held_off = atomic64_read(&triggers->held_off);
		answer.evicted = atomic64_read(&triggers->evicted);
	}
	answer.request = status->request;
	*status = answer;
	return 0;
}

__poll_t rubato_triggers_poll(struct rubato_trace *trace)
{
	/* Pairs with rubato_triggers_allocate(). */
	struct rubato_triggers *triggers = smp_load_acquire(&trace->triggers);

	return triggers && atomic_read(&triggers->state) == FIRED ? EPOLLIN | EPOLLRDNORM : 0;
}

void rubato_triggers_forget(struct rubato_trace *trace)
{
	/* Pairs with rubato_triggers_allocate(). */
	struct rubato_triggers *triggers = smp_load_acquire(&trace->triggers);

	for (int i = 0; triggers && i < RUBATO_TRIGGERS_MAX; i++) {
		struct rubato_span *spans = READ_ONCE(triggers->spans[i]);
		struct rubato_marks *marks = READ_ONCE(triggers->marks[i]);

		if (marks)
			rubato_marks_forget(marks);
		/* Only the tags: a span that begins meanwhile must not be left without its time. */
		for (int at = 0; spans && at < RUBATO_SPANS; at++)
			WRITE_ONCE(spans[at].tag, 0);
	}
}

void rubato_triggers_stop(struct rubato_trace *trace)
{
	if (trace->triggers)
		watch_oopses(trace->triggers, false);
}

void rubato_triggers_free(struct rubato_trace *trace)
{
	if (!trace->triggers)
		return;
	irq_work_sync(&trace->triggers->wake);
	for (int i = 0; i < RUBATO_TRIGGERS_MAX; i++) {
		kvfree(trace->triggers->spans[i]);
		kvfree(trace->triggers->marks[i]);
	}
	kfree(trace->triggers);
}
