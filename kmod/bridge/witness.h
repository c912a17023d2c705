/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_WITNESS_H
#define RUBATO_KMOD_WITNESS_H

#include <linux/trace_events.h>

#include "kmod/core/event.h"
#include "kmod/core/own.h"
#include "kmod/time/incomplete.h"

/* An event on one CPU. */
struct rubato_tally {
	long tokens; /* only this CPU changes it */
	atomic_long_t fetched; /* of those, by tasks that have moved to another CPU */
	struct rubato_witness *witness;
	unsigned int depth; /* of misses being noted */
	struct rubato_lease lease;
};

/* Finds out what perf withholds of one event. */
struct rubato_witness {
	struct rubato_tally __percpu *tallies;
	const struct rubato_event *event;
	const struct cpumask *absent; /* the CPUs that perf may not be serving */
	const struct trace_event_call *call; /* while attached */
	bool keeps_owner;
	bool armed; /* the event has its counters, so it is expected from now on */
};

/* The caller fills in the rest. Wait for probes between detaching and freeing. */
int rubato_witness_init(struct rubato_witness *witness);
void rubato_witness_free(struct rubato_witness *witness);

/* After perf has the event, and before any counter is enabled. Returns false if it cannot be. */
bool rubato_witness_attach(struct rubato_witness *witness, const struct trace_event_call *call);
/* Before the counters go. */
void rubato_witness_detach(struct rubato_witness *witness);

/* Perf has delivered the event. */
static __always_inline void rubato_witness_tell(const struct rubato_witness *witness)
{
	this_cpu_inc(witness->tallies->tokens);
}

/* The drain's own writes would otherwise feed it for ever. */
static __always_inline bool rubato_witness_excuses(const struct rubato_witness *witness,
						   const struct rubato_event *event)
{
	return rubato_is_owner(event->trace) && !witness->keeps_owner;
}

/* For a miss that the caller has found in some other way. With preemption off. */
void rubato_witness_doubt(const struct rubato_witness *witness, enum rubato_cause cause, u64 since);

static inline bool rubato_has_bpf(const struct trace_event_call *call)
{
	return rcu_access_pointer(call->prog_array);
}

#endif
