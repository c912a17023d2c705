/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_ITEM_SELECTION_H
#define RUBATO_ITEM_SELECTION_H

#include "consumer/base/cpu_list.h"
#include "consumer/format/schema/pattern.h"
#include "consumer/read/item/condition.h"

/* Zeroed, it selects every event. */
struct rubato_selection {
	struct pattern_list events;
	char **comms;
	size_t comm_count;
	int *pids;
	size_t pid_count;
	char **cgroups; /* as cgroup_glob() makes them */
	size_t cgroup_count;
	struct expr *where;
	unsigned int more_spans; /* a bit for each kind, beside what `events` and `where` select */
	struct cpu_list cpus;
	u64 since;
	u64 until; /* inclusive, if has_until */
	bool has_until;
	/* A further test, of events that pass all the others. */
	bool (*accepts)(void *context, const struct rubato_item *event);
	void *context;
};

DEFINE_CLEANUP(struct rubato_selection *, rubato_selection_free)

int selection_add_pids(struct rubato_selection *selection, const char *list, struct error *error);
int selection_add_cgroup(struct rubato_selection *selection, const char *path);

/* A bit for each kind of span that it selects. */
unsigned int selection_span_kinds(const struct rubato_selection *selection);

/* Takes every event up to the same end, and `spans` if `narrow` does. NULL if memory is short. */
struct rubato_selection *selection_widen(const struct rubato_selection *narrow, bool spans);

/* Refuses a glob or CPU that the trace cannot have, and names the nearest events. */
int selection_check(const struct rubato_selection *selection, const struct rubato_trace *trace,
		    struct error *error);

/* A selection, prepared for one trace. */
struct selector {
	const struct rubato_selection *selection;
	bool *types; /* by record_type.index */
	bool channels[STREAM_CHANNELS];
	bool all_types; /* of events, and none of the frequency channel */
	bool only_types; /* nothing else is tested */
	unsigned int span_kinds; /* a bit for each that is selected */
	struct condition *where;
	struct cgroups *cgroups;
	bool by_task;
	bool comm_matched; /* the verdict on the last name, which seldom changes */
	char comm[RUBATO_COMM_SIZE + 1];
	bool cgroup_matched; /* the same */
	u64 cgroup;
};

int selector_init(struct selector *selector, const struct rubato_selection *selection,
		  const struct rubato_trace *trace);
void selector_release(struct selector *selector);
bool selector_takes_task(struct selector *selector, const struct task *task);

static inline bool selector_takes_cpu(const struct selector *selector, int cpu)
{
	return !selector->selection->cpus.count || cpu_list_has(&selector->selection->cpus, cpu);
}

static inline bool selector_takes(struct selector *selector, const struct rubato_item *event)
{
	const struct rubato_selection *selection = selector->selection;

	return selector->types[event->type->index] && selector_takes_cpu(selector, event->cpu) &&
	       (!selector->by_task || selector_takes_task(selector, event->task)) &&
	       (!selector->where || condition_holds(selector->where, event) > 0) &&
	       (!selection->accepts || selection->accepts(selection->context, event));
}

#endif
