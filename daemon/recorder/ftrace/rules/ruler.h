/* SPDX-License-Identifier: MIT */
/* A trace's rules and all that they remember, for the files of this folder. It is under the lock. */
#ifndef RUBATO_FTRACE_RULER_H
#define RUBATO_FTRACE_RULER_H

#include <sys/param.h>

#include "consumer/base/clock.h"
#include "daemon/recorder/ftrace/rules/match.h"
#include "daemon/recorder/ftrace/rules/stacks.h"

#define BOTH_STACKS (RUBATO_RULE_KERNEL_STACK | RUBATO_RULE_USER_STACK)

/* A filter for perf. A sample of each thing that a round does would bring on the next round. */
#define RECORDER_THREADS "rubato-"
#define NOT_A_RECORDER(field) "!(" field " ~ \"" RECORDER_THREADS "*\")"

/* Those of one id. */
struct event_rules {
	struct rule *filter; /* or NULL */
	struct rule *watch; /* a list */
	u16 tapped; /* the number of its event in tracefs, if perf samples that for its stacks */
};

struct ruler {
	struct ftrace_hook hook;
	struct ftrace *ftrace;
	struct event_rules *rules; /* RUBATO_RULE_IDS of them */
	struct selected_tasks tasks;
	struct triggers *triggers; /* or NULL, like the next four */
	struct tap *samples;
	struct tap *uprobes; /* those with stacks */
	struct tap *event_stacks;
	struct waits *waits;
	struct stack_maker maker;

	u32 sample_id;
	const struct sample *uprobe; /* whose record is being converted, or NULL */
	struct map held; /* stacks that await their event, by its task and its number in tracefs */
	u32 switch_id; /* of sched_switch, or 0; like the next */
	u32 waking_id;
	u8 late_types[(UINT16_MAX + 1) /
		      NBBY]; /* a bit for each such number whose sample follows */
	u8 tapped_syscall_ends; /* a bit for entries, and one for exits */
	u64 tapped_since;
	int timer; /* or -1 */
	u64 timer_due;
	u64 tend_due;
};

static inline struct ruler *ruler_of(const struct ftrace *ftrace)
{
	return (struct ruler *)ftrace->hook;
}

/* Makes it if the trace has none yet. NULL on failure. */
struct ruler *ruler_get(struct ftrace *ftrace);
/* `only` is as in a tap_config. NULL if memory is short. */
struct tap *ruler_new_tap(struct ruler *ruler, enum perf_kind kind, u32 stack_size,
			  const struct cpu_list *only);
/* From now on a round is done at short intervals. */
int ruler_start_timer(struct ruler *ruler);

/* Applies an event's rules, and writes it if they keep it. Its stacks may be NULL. */
void ruler_offer(struct ruler *ruler, u32 cpu, const struct packed_event *event,
		 struct stacks *stacks);

/* event_stacks.c. The first is as the hook's `enabling`. */
int event_stacks_enable(struct ruler *ruler, u32 id, u32 tracefs_id, const char *name);
void event_stacks_reach(struct ruler *ruler, u64 time);
/* The caller frees them. NULL if perf has dropped them. */
struct stacks *event_stacks_take(struct ruler *ruler, u32 cpu, const struct packed_event *event);
void event_stacks_forget(struct ruler *ruler);

#endif
