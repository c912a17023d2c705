/* SPDX-License-Identifier: MIT */
/*
 * What the model's files share. Each part has a `probe` that fills in model.has, and a `bind` that
 * subscribes it to its events.
 */
#ifndef RUBATO_MODEL_PARTS_H
#define RUBATO_MODEL_PARTS_H

#include "consumer/model/model.h"

struct socket;

/* Only the commands that a small build leaves out ask why a task waited. */
#if HAVE_ANALYSIS
#define MODEL_EXPLAINS true
#else
#define MODEL_EXPLAINS false
#endif

#define model_tell(model, topic, news)                                                  \
	do {                                                                            \
		__auto_type topic_ = &(model)->topics.topic;                            \
		for (u32 at_ = 0; at_ < topic_->count; at_++)                           \
			topic_->listeners[at_].hear(topic_->listeners[at_].self, news); \
	} while (0)

#define WAIT_SPANS (1U << SPAN_WAKEUP | 1U << SPAN_RUNNABLE | 1U << SPAN_BLOCKED)
/* Those that get their stacks from an absence. */
#define ABSENCE_SPANS (WAIT_SPANS | 1U << SPAN_OFFCPU)

static inline struct when when_from(const struct event *event)
{
	return (struct when){ event->time, event->time, event->error, .counts = event->counts };
}

/* An event ends it. Returns whether it is whole. */
static inline bool when_end(const struct model *model, struct when *when, const struct event *event)
{
	when->end = MAX(when->start, event->time);
	when->error = error_sum(when->error, event->error);
	when->counts |= event->counts;
	when->extent = crosses_gap(model, when->start, when->end) ? EXTENT_BROKEN : EXTENT_WHOLE;
	return when->extent == EXTENT_WHOLE;
}

/* No event will end it. */
static inline void when_give_up(const struct model *model, struct when *when, u64 time)
{
	when->end = MAX(when->start, time);
	when->extent = crosses_gap(model, when->start, when->end) ? EXTENT_BROKEN :
								    EXTENT_UNFINISHED;
}

/* An event that may be what wakes a task. It starts zeroed. */
struct occasion {
	u64 time;
	u64 serial;
	u32 depth;
};

static inline struct occasion occasion_of(const struct event *event)
{
	return (struct occasion){ event->time, event->actor ? event->actor->who.serial : 0,
				  event->cpu->depth };
}

/* Whether an event of the same CPU follows at once, within the same handler or call. */
bool occasion_leads_to(const struct occasion *occasion, const struct event *event);

/* spans.c */

void span_keep(struct model *model, struct kept_event **kept, const struct event *event,
	       const struct actor *actor);
void span_make(struct model *model, enum span_kind_id kind, const struct kept_event *begin,
	       struct when *when, const struct actor *actor);
/* The same, if that is not the current event but stands in for it. */
void span_make_from(struct model *model, enum span_kind_id kind, const struct kept_event *begin,
		    const struct event *end, struct when *when, const struct actor *actor);
/* The counter's value before this one was stated at `since`. */
void span_make_counter(struct model *model, struct counter_sample *sample, u64 since);

/* The event begins an interval of `actor`, which may be NULL, and which is a span of these kinds. */
static inline void span_begin(struct model *model, unsigned int kinds, struct kept_event **kept,
			      const struct event *event, const struct actor *actor)
{
	if (unlikely(model->spans.kept & kinds))
		span_keep(model, kept, event, actor);
}

/* The current event has ended it, whole. It counts if the selection takes its span. */
static inline void span_end(struct model *model, enum span_kind_id kind,
			    const struct kept_event *begin, struct when *when,
			    const struct actor *actor)
{
	if (unlikely(model->spans.kinds & 1U << kind) && begin)
		span_make(model, kind, begin, when, actor);
}

/* actor.c. Those that return an actor give NULL for the idle task, for none and on failure. */
void actors_probe(struct model *model);
void actors_bind(struct model *model);
struct actor *actor_get(struct model *model, const struct task *task);
/* By a field of an event, whose packet may name it. */
struct actor *actor_by_tid(struct model *model, const struct event *event, s64 tid);
struct actor *actor_new_idle(struct model *model, u32 cpu);
void actor_name(struct model *model, struct actor *actor, const struct task *task);
/* Some of its waits before then were not seen. */
void actor_lose_track(struct actor *actor, u64 time);
void actor_begins_exit(struct model *model, struct actor *actor, u64 time);
void actor_end(struct model *model, struct actor *actor);
void actors_forget_unheld(struct model *model);
void actors_release(struct model *model);

/* cpus.c */
int cpus_list(struct model *model);
/* Makes it if it is new. NULL on failure. */
struct cpu *cpu_get(struct model *model, u32 number);
/* The context of an event that is not that of the CPU's last one. */
struct actor *cpu_meet_task(struct model *model, struct cpu *cpu, const struct rubato_item *item);
/* The actor is found running, although no switch to it was seen. */
void cpu_adopt(struct model *model, struct cpu *cpu, struct actor *actor, u64 time);
void cpu_switch(struct model *model, const struct event *event, struct actor *next, bool preempted);
/* Tells what it did up to then, and forgets what it was doing. */
void cpu_go_blind(struct model *model, struct cpu *cpu, u64 time);

/* sched.c */
void sched_probe(struct model *model);
void sched_bind(struct model *model);
/* The end of its wait was not seen. */
void sched_miss_wait(struct model *model, struct actor *actor, u64 time);
void sched_finish(struct model *model, u64 time);

/* settle.c */
/* The actor's wait is over. */
void settle_take(struct model *model, struct actor *actor);
/* The stacks that its absence has now are all that will come. */
void settle(struct model *model, struct actor *actor);
void settle_finish(struct model *model);

/* reasons/ */
void reasons_bind(struct model *model);
/* A sleep is over: as that happens, and again once its stacks are known. They may be NULL. */
void reasons_note(struct model *model, struct wait *wait);
void reasons_explain(struct model *model, struct wait *wait, const struct kept_stack *stack,
		     const struct kept_stack *waker_stack);
/* The event queues a bio. `data_read` is its bytes, if it reads anything but metadata. */
enum reason reasons_of_bio(struct model *model, const struct event *event, u32 data_read);
void reasons_release(struct model *model);

/* sockets/ */
void sockets_bind(struct model *model);
/* A sleep is over. If a wakeup has ended it, that is model->event. */
void sockets_note(struct model *model, struct wait *wait);
u8 sockets_find_call(const struct model *model, const char *name);
/* A line of a listing, which may be about a socket; and a process that it found to have one. */
void sockets_list(struct model *model, const char *word, const u64 *numbers, const char *text);
void sockets_hold(struct socket *socket, s32 pid);
/* A listing says that the mystery is that socket. */
void sockets_solve(struct model *model, struct file *mystery, struct socket *listed);
/* A file of it is being forgotten. */
void sockets_drop(struct model *model, struct socket *socket);
void sockets_finish(struct model *model);
void sockets_release(struct model *model);

/* interrupts.c */
void interrupts_probe(struct model *model);
void interrupts_bind(struct model *model);
/* Gives up on those that are open on the CPU, but for the outer `depth`. */
void interrupts_unwind(struct model *model, struct cpu *cpu, u32 depth, u64 time, bool blind);
void interrupts_switch(struct model *model, struct cpu *cpu, struct actor *next, u64 time);

/* calls.c */
#define MUTEX_CONTENDED 2 /* a futex's value */
void calls_probe(struct model *model);
void calls_bind(struct model *model);
/* The address of the futex call that it is in, or 0. */
u64 call_futex(const struct actor *actor);
void call_give_up(struct model *model, struct actor *actor, u64 time);

/* requests.c */
void requests_probe(struct model *model);
void requests_bind(struct model *model);
/* Whether the wait is being ended by a request that has just completed on that CPU. */
bool request_ends_wait(const struct cpu *cpu, const struct actor *actor, u64 time);
void requests_finish(struct model *model);
void requests_release(struct model *model);

/* marks.c */
void marks_bind(struct model *model);
void marks_take_loss(struct model *model, const struct rubato_item *loss);
void marks_finish(struct model *model);
void marks_release(struct model *model);

/* graphics/ */
void frames_bind(struct model *model);
void frames_finish(struct model *model);
void frames_release(struct model *model);
void gpu_jobs_bind(struct model *model);
/* Who had the most of the ring whose job has just ended on that CPU, within the stretch. */
u64 gpu_jobs_find_user(const struct model *model, const struct cpu *cpu, const struct when *when,
		       struct who *user);
void gpu_jobs_release(struct model *model);

/* reasons/heat.c */
void heat_bind(struct model *model);
/* The CPU's limit has just changed from that. */
void heat_take_limit(struct model *model, struct cpu *cpu, u32 was_khz);
void heat_release(struct model *model);

/* counters.c */
void counters_bind(struct model *model);
void counters_release(struct model *model);

/* reclaim.c */
void reclaim_probe(struct model *model);
void reclaim_bind(struct model *model);

/* pace.c */
void pace_change(struct model *model, const struct speed *speed);
void pace_cut(struct model *model, struct cpu *cpu, u64 time, u32 next_khz);

/* window.c */
int window_find(struct model *model);
/* Takes in the stops and the changes of speed up to then. */
void window_reach(struct model *model, u64 time);
void window_take_loss(struct model *model, const struct rubato_item *loss);

#endif
