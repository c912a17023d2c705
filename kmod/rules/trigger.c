// SPDX-License-Identifier: GPL-2.0-only
/* Pins a flight recorder when an event or a span asks for it. */
#include <linux/hash.h>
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
	/* Pairs with allocate(). */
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

static int allocate(struct rubato_trace *trace)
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

/* The counts below which no way through the tests leads to acceptance. */
static u64 too_short_for(struct rubato_rule *rule, bool unnoted)
{
	u64 ns;

	for (int i = rule->test_count - 1; i >= 0; i--) {
		struct rubato_test *test = &rule->tests[i];
		u64 if_true = test->if_true->least_ns;
		u64 if_false = test->if_false->least_ns;

		if (test->operand.source == RUBATO_SOURCE_DURATION && test->mask == U64_MAX) {
			if (rubato_test_holds(test, 0))
				if_false = max(if_false, test->low + test->span);
			else
				if_true = max(if_true, test->low);
		}
		if (unnoted && test->operand.source == RUBATO_SOURCE_NOTES)
			test->least_ns = rubato_test_holds(test, 0) ? if_true : if_false;
		else
			test->least_ns = min(if_true, if_false);
	}
	ns = min(rule->first->least_ns, U64_MAX >> RUBATO_SPAN_SHIFT);
	return div_u64(ns << RUBATO_SPAN_SHIFT, rule->triggers->mult);
}

static int prepare_marks(struct rubato_rule *rule)
{
	struct rubato_marks **marks = &rule->triggers->marks[rule->trigger];

	if (!*marks) /* Pairs with rubato_triggers_forget(). */
		smp_store_release(marks, kvzalloc(sizeof(**marks), GFP_KERNEL));
	rule->marks = *marks;
	return *marks ? 0 : -ENOMEM;
}

static int prepare_spans(struct rubato_rule *rule)
{
	struct rubato_span **spans = &rule->triggers->spans[rule->trigger];
	const struct rubato_operand *key = &rule->key[0].operand;

	if (rule->triggers->steady && rule->key[1].operand.source == RUBATO_SOURCE_NONE) {
		rule->key_is_tid = key->source == RUBATO_SOURCE_TID && !key->flags;
		if (key->size == sizeof(u32))
			rule->key_end = rule->key[0].end;
	}
	rule->key_is_on_cpu = rule->triggers->steady &&
			      rule->key[1].operand.source == RUBATO_SOURCE_CPU &&
			      !rule->key[1].operand.flags;
	rule->too_short = too_short_for(rule, false);
	rule->too_short_unnoted = too_short_for(rule, true);
	if (!*spans) /* Likewise. */
		smp_store_release(spans, kvcalloc(RUBATO_SPANS, sizeof(**spans), GFP_KERNEL));
	rule->spans = *spans;
	return *spans ? 0 : -ENOMEM;
}

/* If a beginning's last test is that its task is selected, and there is no way round it. */
static void adopt_selection(struct rubato_rule *begin)
{
	struct rubato_test *test, *last = &begin->tests[begin->test_count - 1];

	if (last->operand.source != RUBATO_SOURCE_SELECTED || last->if_true != RUBATO_ACCEPT ||
	    last->if_false != RUBATO_REJECT || rubato_test_holds(last, 0) ||
	    !rubato_test_holds(last, 1))
		return;
	for (test = begin->tests; test < last; test++)
		if (test->if_true == RUBATO_ACCEPT || test->if_false == RUBATO_ACCEPT)
			return;
	for (test = begin->tests; test < last; test++) {
		test->if_true = test->if_true == last ? RUBATO_ACCEPT : test->if_true;
		test->if_false = test->if_false == last ? RUBATO_ACCEPT : test->if_false;
	}
	begin->first = begin->first == last ? RUBATO_ACCEPT : begin->first;
	begin->asks = true;
	begin->asks_other = last->operand.flags & RUBATO_OPERAND_OTHER;
	begin->asks_selected = true;
}

/* Whether the note tests nothing but one task: the current one, or the event's other. */
static bool is_about_task(const struct rubato_rule *note, bool other)
{
	for (unsigned int i = 0; i < note->test_count; i++) {
		const struct rubato_operand *operand = &note->tests[i].operand;

		if (operand->source == RUBATO_SOURCE_FIELD ||
		    operand->source == RUBATO_SOURCE_CPU ||
		    operand->source == RUBATO_SOURCE_STRING ||
		    !!(operand->flags & RUBATO_OPERAND_OTHER) != other)
			return false;
	}
	return note->test_count;
}

/* Moves the notes of a list into a beginning, which runs them only if it opens a span. */
static void adopt_notes(struct rubato_rule *begin, struct rubato_rule **place)
{
	begin->digest = begin->asks_selected ? GOLDEN_RATIO_64 : 0;
	while (*place) {
		struct rubato_rule *note = *place, **list = &begin->notes;

		if (note->action != RUBATO_ACTION_SPAN_NOTE) {
			place = &note->next;
			continue;
		}
		if (!begin->asks)
			begin->asks_other = is_about_task(note, true);
		if (is_about_task(note, begin->asks_other)) {
			list = &begin->task_notes;
			begin->asks = true;
			begin->digest += note->digest;
		}
		*place = note->next;
		note->next = *list;
		*list = note;
	}
	begin->digest |= 1;
}

/* Saves looking the span up twice, if the list ends by cancelling the one that is to begin. */
static void adopt_cancel(struct rubato_rule *begin, struct rubato_rule **place)
{
	struct rubato_rule *last;

	while (*place && (*place)->next)
		place = &(*place)->next;
	last = *place;
	if (!last || last->action != RUBATO_ACTION_SPAN_CANCEL || last->first != RUBATO_ACCEPT ||
	    last->trigger != begin->trigger || (begin->flags & RUBATO_RULE_KEEP_EARLIER) ||
	    memcmp(last->segments, begin->segments, sizeof(last->segments)))
		return;
	for (int i = 0; i < ARRAY_SIZE(last->key); i++)
		if (memcmp(&last->key[i].operand, &begin->key[i].operand,
			   sizeof(last->key[i].operand)))
			return;
	begin->cancels = true;
	*place = NULL;
	kfree(last);
}

/* `earlier` is the list of the event's rules so far. */
int rubato_trigger_prepare(struct rubato_trace *trace, struct rubato_rule *rule,
			   struct rubato_rule **earlier)
{
	int error = allocate(trace);

	rule->triggers = trace->triggers;
	rule->key_end = U32_MAX;
	if (error || rule->action < RUBATO_ACTION_SPAN_BEGIN)
		return error;
	if (rule->action == RUBATO_ACTION_SPAN_BEGIN) {
		if (rule->test_count)
			adopt_selection(rule);
		adopt_notes(rule, earlier);
	}
	if (rule->id == RUBATO_ID_MARK)
		return prepare_marks(rule);
	if (rule->action == RUBATO_ACTION_SPAN_BEGIN)
		adopt_cancel(rule, earlier);
	return prepare_spans(rule);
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
	error = allocate(trace);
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
	/* Pairs with allocate(). */
	struct rubato_triggers *triggers = smp_load_acquire(&trace->triggers);

	return triggers && atomic_read(&triggers->state) == FIRED ? EPOLLIN | EPOLLRDNORM : 0;
}

void rubato_triggers_forget(struct rubato_trace *trace)
{
	/* Pairs with allocate(). */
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
