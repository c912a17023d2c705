// SPDX-License-Identifier: GPL-2.0-only
/*
 * Counts the hits of a tracepoint that perf does not deliver, whatever its reason.
 *
 * The witness is a second probe, which runs after perf's and looks at no argument. Each delivery
 * leaves a token on its CPU, and each hit takes one: a hit that finds none was withheld. An
 * interrupt between the two may take the token, but then the hit that it interrupted finds none,
 * so the count is right. Where probes are preemptible a task may also move between the two, and
 * then fetches its token from the CPU that has one too many.
 */
#include <linux/tracepoint.h>

#include "kmod/bridge/witness.h"

/* Noting a miss can fire tracepoints. This allows for every context, and ends a recursion. */
#define DEPTH_MAX 4

/* Control-flow integrity checks a probe's prototype, which only the tracepoint's header knows. */
#define CAN_IGNORE_ARGUMENTS (!IS_ENABLED(CONFIG_CFI_CLANG) && !IS_ENABLED(CONFIG_CFI))

/* The usual case: this hit's token is the only one. */
static __always_inline bool take_sole_token(struct rubato_tally __percpu *tallies)
{
	long none = __this_cpu_read(tallies->fetched.counter);

	return this_cpu_cmpxchg(tallies->tokens, none + 1, none) == none + 1;
}

static bool take_token(struct rubato_tally __percpu *tallies)
{
	long tokens;

	do {
		tokens = __this_cpu_read(tallies->tokens);
		if (unlikely(tokens - __this_cpu_read(tallies->fetched.counter) <= 0))
			return false;
	} while (unlikely(this_cpu_cmpxchg(tallies->tokens, tokens, tokens - 1) != tokens));
	return true;
}

/* If that CPU takes the same token meanwhile, it is one short at its next hit, and counts that. */
static bool fetch_token(struct rubato_tally __percpu *tallies)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		struct rubato_tally *tally = per_cpu_ptr(tallies, cpu);
		long fetched = atomic_long_read(&tally->fetched);

		while (READ_ONCE(tally->tokens) - fetched > 0)
			if (atomic_long_try_cmpxchg(&tally->fetched, &fetched, fetched + 1))
				return true;
	}
	return false;
}

static enum rubato_cause cause_of_miss(const struct rubato_witness *witness,
				       const struct trace_event_call *call)
{
	if (cpumask_test_cpu(smp_processor_id(), witness->absent))
		return RUBATO_CAUSE_HOTPLUG;
	return rubato_has_bpf(call) ? RUBATO_CAUSE_BPF : RUBATO_CAUSE_PERF_BUSY;
}

static void note_miss(const struct rubato_witness *witness, struct rubato_lease *lease)
{
	const struct trace_event_call *call = READ_ONCE(witness->call);
	const struct rubato_event *event = witness->event;
	struct rubato_stretch miss = { .event = event->id };

	if (!call || rubato_witness_excuses(witness, event))
		return;
	if (event->selects_tasks && !rubato_task_selected(event->trace, current))
		return;
	miss.cause = cause_of_miss(witness, call);
	if (miss.cause == RUBATO_CAUSE_PERF_BUSY && rubato_is_own_doing(call->tp))
		return;
	/* Without the fields, nobody can tell whether the filter would have kept it. */
	miss.counted = !event->tests_fields;
	rubato_incomplete_note(event->trace, lease, miss);
}

/* For a hit that found several tokens, or none. */
static noinline void account(struct rubato_tally __percpu *tallies, bool may_have_moved)
{
	struct rubato_tally *tally = this_cpu_ptr(tallies);
	const struct rubato_witness *witness = tally->witness;

	if (take_token(tallies))
		return;
	/* A CPU that is not traced has no counter, so every hit there comes this way. */
	if (!rubato_trace_ring(witness->event->trace, smp_processor_id(), RUBATO_CHANNEL_EVENTS))
		return;
	if (may_have_moved && fetch_token(tallies))
		return;
	if (!READ_ONCE(witness->armed) || !__this_cpu_read(witness->event->trace->cpus->active))
		return;
	if (this_cpu_inc_return(tallies->depth) <= DEPTH_MAX)
		note_miss(witness, &tally->lease);
	this_cpu_dec(tallies->depth);
}

static void on_hit(void *data)
{
	struct rubato_tally __percpu *tallies = (struct rubato_tally __percpu *)(uintptr_t)data;

	preempt_disable_notrace();
	if (unlikely(!take_sole_token(tallies)))
		account(tallies, IS_ENABLED(CONFIG_PREEMPTION) &&
					 preempt_count() == PREEMPT_DISABLE_OFFSET &&
					 !irqs_disabled());
	preempt_enable_notrace();
}

void rubato_witness_doubt(const struct rubato_witness *witness, enum rubato_cause cause, u64 since)
{
	struct rubato_stretch miss = { .since = since,
				       .event = witness->event->id,
				       .cause = cause };

	rubato_incomplete_note(witness->event->trace, &this_cpu_ptr(witness->tallies)->lease, miss);
}

/* A per-CPU pointer may have an address space of its own, which only an integer can carry it out of. */
static void *probe_data(const struct rubato_witness *witness)
{
	return (void *)(__force uintptr_t)witness->tallies;
}

bool rubato_witness_attach(struct rubato_witness *witness, const struct trace_event_call *call)
{
	if (witness->call)
		return true;
	if (!CAN_IGNORE_ARGUMENTS || !(call->flags & TRACE_EVENT_FL_TRACEPOINT))
		return false;
	if (tracepoint_probe_register_prio(call->tp, on_hit, probe_data(witness),
					   TRACEPOINT_DEFAULT_PRIO - 1))
		return false;
	WRITE_ONCE(witness->call, call);
	return true;
}

void rubato_witness_detach(struct rubato_witness *witness)
{
	const struct trace_event_call *call = witness->call;

	if (!call)
		return;
	WRITE_ONCE(witness->call, NULL);
	tracepoint_probe_unregister(call->tp, on_hit, probe_data(witness));
}

int rubato_witness_init(struct rubato_witness *witness)
{
	unsigned int cpu;

	witness->tallies = alloc_percpu(struct rubato_tally);
	if (!witness->tallies)
		return -ENOMEM;
	for_each_possible_cpu(cpu)
		per_cpu_ptr(witness->tallies, cpu)->witness = witness;
	return 0;
}

void rubato_witness_free(struct rubato_witness *witness)
{
	free_percpu(witness->tallies);
}
