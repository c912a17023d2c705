// SPDX-License-Identifier: GPL-2.0-only
/* Pairs events into spans, and pins a flight recorder when an event or a span asks for it. */
#include <linux/hash.h>
#include <linux/kdebug.h>
#include <linux/slab.h>
#include <trace/events/error_report.h>

#include "common/payload.h"
#include "kmod/core/defer.h"
#include "kmod/core/tracepoint.h"
#include "kmod/rules/marks.h"
#include "kmod/rules/trigger.h"

/*
 * An open span. Its two ends are ordered by whatever orders the events themselves, such as a
 * run queue's lock. Unrelated spans that share an entry can race; `tag` is stored last and
 * checked on both sides of reading, and at worst one of them is evicted uncounted.
 */
struct rubato_span {
	u32 tag; /* of its key; 0 if the entry is free */
	u32 notes;
	u64 begin;
};

enum {
	DISARMED,
	ARMED,
	FIRING,
	FIRED
};

struct rubato_triggers {
	struct rubato_trace *trace;
	/* A steady counter is cheaper than the clock. Its counts, times mult >> MULT_SHIFT, are ns. */
	u32 mult;
	bool steady;

	atomic_t state;
	u64 not_before; /* these two are written only while not ARMED */
	u32 keep;
	struct rubato_trigger_status last;
	atomic64_t held_off;
	atomic64_t evicted;

	struct irq_work wake;
	struct notifier_block oops; /* has its function only while registered */
	struct rubato_span *spans[RUBATO_TRIGGERS_MAX];
	struct rubato_marks *marks[RUBATO_TRIGGERS_MAX];
};

#define MULT_SHIFT 20
#define TAG_OPEN (1U << 31)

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

static noinline void fire(struct rubato_triggers *triggers, u8 trigger, u32 id, u64 duration_ns)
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

/* Spans */

static __always_inline u64 span_clock(const struct rubato_triggers *triggers)
{
	return likely(triggers->steady) ? rubato_native_read() : ktime_get_boot_fast_ns();
}

/* A key of up to 31 bits, such as a tid, has an entry of its own modulo the table's size. */
static __always_inline struct rubato_span *span_of(const struct rubato_rule *rule,
						   const struct rubato_subject *subject, u32 *tag)
{
	u64 first, second;

	if (!rubato_match_value(rule, &rule->key[0], subject, &first) ||
	    !rubato_match_value(rule, &rule->key[1], subject, &second))
		return NULL;
	if (subject->hint) {
		second = (unsigned long)subject->hint->object;
		if (!second)
			return NULL;
	}
	*tag = first;
	if (second || first >> 31)
		*tag = hash_64(first + hash_64(second, 32) * GOLDEN_RATIO_64, 32);
	*tag |= TAG_OPEN;
	return &rule->spans[*tag % RUBATO_SPANS];
}

static __always_inline void open_span(struct rubato_span *span, u32 tag, u32 notes, u64 now)
{
	WRITE_ONCE(span->begin, now);
	WRITE_ONCE(span->notes, notes);
	/* Pairs with the acquires in rubato_triggers_watch() and watch_plainly(). */
	smp_store_release(&span->tag, tag);
}

static __always_inline void begin_span(struct rubato_triggers *triggers,
				       const struct rubato_rule *rule, struct rubato_span *span,
				       u32 tag, u32 notes)
{
	u32 old = READ_ONCE(span->tag);

	if (unlikely(old)) {
		if (old == tag && (rule->flags & RUBATO_RULE_KEEP_EARLIER))
			return;
		if (old != tag)
			atomic64_inc(&triggers->evicted);
		WRITE_ONCE(span->tag, 0);
		smp_wmb(); /* Pairs with end_span(). */
	}
	open_span(span, tag, notes, span_clock(triggers));
}

static __always_inline void judge_span(struct rubato_triggers *triggers,
				       const struct rubato_rule *rule,
				       const struct rubato_subject *subject, u64 begin, u32 notes)
{
	struct rubato_span_values values = { .notes = notes };
	s64 elapsed = span_clock(triggers) - begin;

	values.duration_ns = mul_u64_u32_shr(max_t(s64, elapsed, 0), triggers->mult, MULT_SHIFT);
	if (unlikely(rubato_match(rule, subject, &values)))
		fire(triggers, rule->trigger, subject->id, values.duration_ns);
}

static __always_inline void end_span(struct rubato_triggers *triggers,
				     const struct rubato_rule *rule, struct rubato_span *span,
				     u32 tag, const struct rubato_subject *subject)
{
	u32 notes = READ_ONCE(span->notes);
	u64 begin = READ_ONCE(span->begin);

	/* Every open span is forgotten before this turns false again. */
	if (unlikely(rubato_defer_is_held()))
		return;
	smp_rmb(); /* Pairs with begin_span(), and with the end of a suspend. */
	if (READ_ONCE(span->tag) != tag)
		return;
	WRITE_ONCE(span->tag, 0);
	judge_span(triggers, rule, subject, begin, notes);
}

/* A beginning that cannot fire is kept too, or its end would close another thread's. */
static noinline void watch_mark(const struct rubato_rule *rule,
				const struct rubato_subject *subject, u32 notes)
{
	const struct rubato_mark *payload = (const void *)subject->data;
	struct rubato_triggers *triggers = subject->trace->triggers;
	bool begins = rule->action == RUBATO_ACTION_SPAN_BEGIN;
	struct rubato_open_mark mark;
	u64 text;

	if (payload->kind != (begins ? RUBATO_MARK_BEGIN : RUBATO_MARK_END) ||
	    !rubato_match_value(rule, &rule->key[0], subject, &text))
		return;
	if (begins) {
		mark = (struct rubato_open_mark){
			.begin = span_clock(triggers),
			.text = text,
			.notes = notes,
			.tid = current->pid,
			.may_fire = rubato_match(rule, subject, NULL),
		};
		if (!rubato_marks_begin(rule->marks, &mark))
			atomic64_inc(&triggers->evicted);
	} else if (rubato_marks_end(rule->marks, text, current->pid, &mark) && mark.may_fire &&
		   rule->action == RUBATO_ACTION_SPAN_END) {
		judge_span(triggers, rule, subject, mark.begin, mark.notes);
	}
}

void rubato_triggers_watch(const struct rubato_rule *rule, const struct rubato_subject *subject)
{
	struct rubato_triggers *triggers = subject->trace->triggers;
	u32 notes = 0;

	for (; rule; rule = rule->next) {
		struct rubato_span *span;
		u32 tag;

		if (unlikely(!rule->spans)) {
			if (rule->marks) {
				watch_mark(rule, subject, notes);
				notes = 0;
			} else if (!rubato_match(rule, subject, NULL)) {
				continue;
			} else if (rule->action == RUBATO_ACTION_FIRE) {
				fire(triggers, rule->trigger, subject->id, 0);
			} else {
				notes |= BIT(rule->bit);
			}
			continue;
		}

		span = span_of(rule, subject, &tag);
		if (rule->action == RUBATO_ACTION_SPAN_BEGIN) {
			if (likely(span) && rubato_match(rule, subject, NULL))
				begin_span(triggers, rule, span, tag, notes);
			notes = 0;
		} else if (!span || smp_load_acquire(&span->tag) != tag) {
			continue;
		} else if (rule->action == RUBATO_ACTION_SPAN_END) {
			end_span(triggers, rule, span, tag, subject);
		} else if (rubato_match(rule, subject, NULL)) {
			WRITE_ONCE(span->tag, 0);
		}
	}
}

static noinline void watch_from(const struct rubato_event *event, const void *data, u32 size,
				const struct task_struct *other, const struct rubato_rule *rule)
{
	const struct rubato_subject subject = { data, size, event->id, NULL, other, event->trace };

	rubato_triggers_watch(rule, &subject);
}

/*
 * What a rule nearly always comes to, for a span whose key is a small integer: it begins in a free
 * entry, is not open, or ends too soon to matter. Returns false, having changed nothing, otherwise.
 */
static __always_inline bool watch_plainly(const struct rubato_rule *rule, const u8 *data)
{
	struct rubato_span *span;
	u32 tag, old;

	__builtin_memcpy(&tag, data + rule->key[0].offset, sizeof(tag));
	if (unlikely(tag & TAG_OPEN))
		return false;
	span = &rule->spans[tag % RUBATO_SPANS];
	tag |= TAG_OPEN;
	old = smp_load_acquire(&span->tag);

	if (rule->action == RUBATO_ACTION_SPAN_BEGIN) {
		if (old)
			return old == tag && (rule->flags & RUBATO_RULE_KEEP_EARLIER);
		if (unlikely(rule->step_count))
			return false;
		open_span(span, tag, 0, rubato_native_read());
	} else if (old == tag) {
		if (unlikely(rubato_native_read() - READ_ONCE(span->begin) >= rule->too_short))
			return false;
		WRITE_ONCE(span->tag, 0);
	}
	return true;
}

void rubato_event_watch(const struct rubato_event *event, const void *data, u32 size,
			const struct task_struct *other)
{
	const struct rubato_rule *rule = event->watch;

	do {
		if (unlikely(size < rule->plain_span || !watch_plainly(rule, data)))
			return watch_from(event, data, size, other, rule);
	} while ((rule = rule->next));
}

/* Oopses and warnings */

static void fire_for_oops(struct rubato_triggers *triggers)
{
	preempt_disable_notrace();
	if (rubato_trace_is_running(triggers->trace))
		fire(triggers, RUBATO_TRIGGER_OOPS, 0, 0);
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
	triggers->mult = div64_u64((u64)NSEC_PER_SEC << MULT_SHIFT,
				   triggers->steady ? counter->max_hz : NSEC_PER_SEC);
	init_irq_work(&triggers->wake, wake_owner);
	/* Pairs with rubato_triggers_poll() and rubato_triggers_wake(), which hold no lock. */
	smp_store_release(&trace->triggers, triggers);
	return 0;
}

/* If the rule starts by rejecting short spans: the counts that one needs to get past that. */
static u64 shortest_to_pass(const struct rubato_triggers *triggers, const struct rubato_rule *rule)
{
	const struct rubato_step *step = rule->steps;
	bool zero_passes;
	u64 ns;

	if (!rule->step_count || step->operand.source != RUBATO_SOURCE_DURATION || ~step->mask)
		return 0;
	zero_passes = rubato_match_range(step, 0);
	if ((zero_passes ? step->if_true : step->if_false) != RUBATO_STEP_REJECT)
		return 0;
	ns = zero_passes ? step->low + step->span : step->low;
	return div_u64(min(ns, U64_MAX >> MULT_SHIFT) << MULT_SHIFT, triggers->mult);
}

static int prepare_marks(struct rubato_triggers *triggers, struct rubato_rule *rule)
{
	struct rubato_marks **marks = &triggers->marks[rule->trigger];

	if (!*marks) /* Pairs with rubato_triggers_forget(). */
		smp_store_release(marks, kvzalloc(sizeof(**marks), GFP_KERNEL));
	rule->marks = *marks;
	return *marks ? 0 : -ENOMEM;
}

int rubato_trigger_prepare(struct rubato_trace *trace, struct rubato_rule *rule, u32 id)
{
	const struct rubato_operand *key = rule->key;
	struct rubato_span **spans;
	int error = allocate(trace);

	rule->plain_span = RUBATO_NEVER_PLAIN;
	if (error || rule->action < RUBATO_ACTION_SPAN_BEGIN)
		return error;
	if (id == RUBATO_ID_MARK)
		return prepare_marks(trace->triggers, rule);
	if (trace->triggers->steady && key[0].size == sizeof(u32) &&
	    key[1].source == RUBATO_SOURCE_NONE)
		rule->plain_span = rubato_match_plain_size(key);
	rule->too_short = shortest_to_pass(trace->triggers, rule);
	spans = &trace->triggers->spans[rule->trigger];
	if (!*spans)
		smp_store_release(spans, kvcalloc(RUBATO_SPANS, sizeof(**spans), GFP_KERNEL));
	rule->spans = *spans;
	return *spans ? 0 : -ENOMEM;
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

void rubato_trigger_status(struct rubato_trace *trace, struct rubato_trigger_status *status)
{
	struct rubato_triggers *triggers = trace->triggers;
	struct rubato_trigger_status answer = {};
	int state;

	if (triggers) {
		/* It can fire once, at most, while the caller holds the lock that arming needs. */
		do {
			state = settled_state(triggers);
			answer = triggers->last;
			smp_rmb(); /* Pairs with the cmpxchg in fire(). */
		} while (atomic_read(&triggers->state) != state);
		answer.pending = state == FIRED;
		answer.held_off = atomic64_read(&triggers->held_off);
		answer.evicted = atomic64_read(&triggers->evicted);
	}
	answer.request = status->request;
	*status = answer;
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
