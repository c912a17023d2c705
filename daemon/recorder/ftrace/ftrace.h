/* SPDX-License-Identifier: MIT */
/*
 * The recorder that needs no module. A trace has two instances of ftrace. The first has its events
 * and nothing else, so that its losses are the trace's. The second, the side, has what the module
 * would look up as it goes: tasks, paths and frequencies, on all CPUs and also during a pause.
 *
 * A ROUND reads both up to the present, in time order, and packs the events into rings in user
 * space. The pump thread does one when a buffer is a quarter full, and so does whoever cuts a ring.
 * `lock` is held throughout, and guards all that can change unless a comment says otherwise.
 */
#ifndef RUBATO_FTRACE_FTRACE_H
#define RUBATO_FTRACE_FTRACE_H

#include <pthread.h>

#include "common/payload.h"
#include "consumer/base/map.h"
#include "consumer/format/kernel/converter.h"
#include "daemon/recorder/ftrace/source.h"
#include "daemon/recorder/recorder.h"

/* What narrows a trace down, or adds to it. All but `event` are optional. */
struct ftrace_hook {
	/*
	 * In place of writing it, and in time order across CPUs. Call ftrace_write() to keep it.
	 * Its task is never NULL. An unread path is among its attachments, and may come later as
	 * an event with RUBATO_ID_LATE_PATH.
	 */
	void (*event)(struct ftrace_hook *hook, u32 cpu, const struct packed_event *event,
		      enum rubato_waker_context context);
	/* Before each event, and at the end of a round: all before this time has been shown. */
	void (*reach)(struct ftrace_hook *hook, u64 time);
	/* Every new process and thread, whatever events are selected. */
	void (*born)(struct ftrace_hook *hook, const struct packed_task *parent,
		     const struct packed_task *child);
	void (*lost)(struct ftrace_hook *hook, u32 cpu);
	/*
	 * Before `name`, "group:name" in tracefs, is enabled: once for each of its ids. With 1 it
	 * is not, and the hook gives its records to the converters.
	 */
	int (*enabling)(struct ftrace_hook *hook, u32 id, u32 tracefs_id, const char *name);
	/* Before the trace starts or resumes; and before the round that ends a pause or a stop. */
	void (*state)(struct ftrace_hook *hook, enum rubato_state state);
	void (*free)(struct ftrace_hook *hook);
	int fd; /* or -1. While it is readable, rounds are done */
};

/* A ring in user space. With a named trace, it outlasts the process. */
struct ftrace_ring {
	struct packer packer;
	pthread_mutex_t lock; /* for the next three */
	struct rubato_cursor cursor;
	u64 wake_at;
	int ready; /* an eventfd, which is readable while a packet from `wake_at` on is sealed */
	size_t mapped;
};

/* One CPU. */
struct lane {
	struct ftrace *ftrace;
	u32 cpu;
	struct source *side;
	struct converter side_converter;

	/* NULL and unused if the trace leaves it out. */
	struct ftrace_ring *ring;
	struct source *source;
	struct converter converter;
	s32 tid; /* of the last record that could have been the recorder's own */
	bool is_owners; /* that is one of the recorder's own threads */
	struct open_call *held; /* see paths.c */
};

/* The part of a trace's own state that outlasts the process. */
struct ftrace_ledger {
	u32 layout;
	struct rubato_trace_description trace;
	struct cpu_list cpus; /* or none, for all */
	bool in_round;
	u32 tickets;
	u64 missed; /* hits of kprobes, so far */
	u64 missed_checked;
	struct {
		struct rubato_stretch all; /* `since` is 0 if there is none */
		u64 lost;
	} doubts[RUBATO_CAUSES];
};

struct ftrace_calls {
	/* Where their records have these, once one has been enabled. */
	u16 number;
	u16 first; /* argument, or the result */

	struct map named; /* the calls that are recorded by name */
	struct rubato_stretch unseen; /* of this round; `since` is 0 if there is none */
	bool tried_paths;
	bool reads_paths;
};

struct ftrace {
	struct recorder recorder;
	pthread_mutex_t lock;
	bool has_kprobes; /* that can read a function's arguments */
	bool keeps_arguments; /* and kretprobes that can */
	struct ftrace_ledger *ledger; /* NULL until it has a trace */
	u32 tag;
	int estate; /* or -1 */
	bool persists;
	enum rubato_state state; /* NEW while it is being taken over */
	pid_t owner;

	struct instance instance;
	struct instance side;
	struct instance pulse; /* see readings.c. The sampler's, like the next */
	u64 pulse_ns;
	struct recipe_book book;
	struct recipe_book side_book;
	struct roster *roster;
	struct lane **lanes; /* by CPU; NULL for one that is not present */
	struct ftrace_ring *frequencies;
	struct ftrace_hook *hook; /* or NULL */
	u64 reach; /* of the last round */
	u64 side_whole_since; /* no record of the side is missing from this time on */

	struct graph_tracer *graph; /* if its events are a graph for another recorder's trace */
	struct pump *pump;
	u8 *traits; /* of each type of record */
	struct special *specials;
	u32 *enabled; /* the ids of the events of tracefs, ascending */
	size_t enabled_count;
	struct ftrace_calls calls;
	struct map open_calls; /* by tid */
	struct journal *journal;
	struct tasks *tasks;
	struct own_fields *own_fields;
	struct machine *machine;
	struct kallsyms *kallsyms; /* has a lock of its own */

	bool follows_modules;
	u64 module_loaded; /* the first that has not been served, or 0 */
	int news_fd;
	unsigned int news; /* that stand */
	unsigned int wanted_news;
};

#define FTRACE_OF(pointer, member) \
	((struct ftrace *)((char *)(pointer)-offsetof(struct ftrace, recorder.member)))

static inline struct ftrace *ftrace_of(struct recorder *recorder)
{
	return (struct ftrace *)recorder;
}

/* Takes the lock until the end of the scope. */
#define FTRACE_LOCKED(ftrace) \
	CLEANUP(ftrace_unlock) __attribute__((unused)) struct ftrace *locked_ = ftrace_lock(ftrace)

static inline struct ftrace *ftrace_lock(struct ftrace *ftrace)
{
	pthread_mutex_lock(&ftrace->lock);
	return ftrace;
}

static inline void cleanup_ftrace_unlock(struct ftrace **ftrace)
{
	pthread_mutex_unlock(&(*ftrace)->lock);
}

/* The caller of these has the lock. */

/* NULL if the trace leaves that CPU out. */
static inline struct packer *ftrace_packer(const struct ftrace *ftrace, u32 cpu)
{
	const struct lane *lane = cpu < ftrace->recorder.cpus ? ftrace->lanes[cpu] : NULL;

	return lane && lane->ring ? &lane->ring->packer : NULL;
}

/* On a CPU that has a packer. */
static inline void ftrace_write(struct ftrace *ftrace, u32 cpu, const struct packed_event *event)
{
	packer_put(ftrace_packer(ftrace, cpu), event);
}

/* Never NULL. Tid 0 is that CPU's idle task, and needs a CPU that has a packer. */
static inline const struct packed_task *ftrace_task(struct ftrace *ftrace, u32 cpu, s32 tid,
						    u64 time)
{
	if (!tid)
		return &ftrace_packer(ftrace, cpu)->idle;
	return roster_at(roster_get(ftrace->roster, tid, time), time);
}

void ftrace_round(struct ftrace *ftrace);
/* Does a round, and makes the event the caller's, at its end. NULL if this CPU is left out. */
struct lane *ftrace_stamp_own(struct ftrace *ftrace, struct packed_event *event);
void ftrace_announce(struct ftrace *ftrace, enum recorder_news news, bool stands);
/* Says that events may be missing. `lost` of them have been counted in a ring. */
void ftrace_doubt(struct ftrace *ftrace, const struct rubato_stretch *stretch, u64 lost);

#endif
