/* SPDX-License-Identifier: MIT */
/*
 * A recorder puts the kernel's events into rings, as packets. Nothing above this folder knows how.
 *
 * One that has just been opened answers questions about the machine. Creating a trace, or attaching
 * to one, binds it to that trace for good. Any thread may then call any operation.
 */
#ifndef RUBATO_RECORDER_RECORDER_H
#define RUBATO_RECORDER_RECORDER_H

#include <poll.h>

#include "common/incomplete.h"
#include "common/readings.h"
#include "common/reserved.h"
#include "common/rules.h"
#include "common/unwind.h"
#include "consumer/base/cleanup.h"
#include "consumer/base/cpu_list.h"
#include "consumer/store/drain/ring.h"
#include "daemon/events/provider.h"

enum recorder_kind {
	RECORDER_AUTO, /* what RUBATO_RECORDER names; else the module, or if that fails ftrace */
	RECORDER_MODULE,
	RECORDER_FTRACE
};

/* By kind, and then NULL. */
extern const char *const recorder_names[];

struct recorder {
	const struct recorder_ops *ops;
	enum recorder_kind kind;
	struct event_provider events;
	struct ring_provider rings;
	u32 cpus; /* the highest possible CPU number, plus one */
	int marks; /* a descriptor for mark_write() */
	char why_chosen[448]; /* a line for the user, if it stands in for the module */
};

/* What a trace keeps for the next process that attaches to it, and for a crash dump. */
enum recorder_note {
	RECORDER_SCHEMA,
	RECORDER_MEMO
};

/* What a trace's owner waits for. Each stands until it has been dealt with. */
enum recorder_news {
	RECORDER_FIRED = 1 << 0, /* a trigger: arm() again */
	RECORDER_NEW_MODULE = 1 << 1, /* a kernel module with events: serve_modules() */
	RECORDER_NEW_CPU = 1 << 2 /* it has rings: ring_set_extend() */
};

/* Those that return an int give a negative errno on failure. Lists end with ENOENT. */
struct recorder_ops {
	/* The machine. The default counter comes first. */
	int (*list_counter)(struct recorder *recorder, u32 index,
			    struct rubato_counter_description *counter);
	/* The name is empty unless the trace outlives its owner. */
	int (*list_trace)(struct recorder *recorder, u32 index, char name[RUBATO_NAME_SIZE]);
	/* As in "name+0x10/0x80 [module]". */
	int (*name_address)(struct recorder *recorder, u64 address,
			    char text[RUBATO_SYMBOL_TEXT_SIZE]);
	/* Optional. What a trace takes on each CPU beside its rings, given its ring of events. */
	u64 (*extra_memory)(enum rubato_mode mode, u64 ring_size);
	/* One floor or cap on a CPU's cpufreq policy, until the recorder is freed. */
	int (*limit_frequency)(struct recorder *recorder, u32 cpu, u32 khz, bool cap);

	/*
	 * A trace. Both complete the description, of which attaching needs only the name.
	 * ENOMEM: the buffers would not fit. ENXIO: no such CPU. EEXIST: the name is taken.
	 * EMFILE: there are too many traces. EBUSY: another process has it.
	 */
	int (*create)(struct recorder *recorder, struct rubato_trace_description *trace,
		      const struct cpu_list *cpus);
	int (*attach)(struct recorder *recorder, struct rubato_trace_description *trace);
	/* After a pause or a stop, no event is still being written. EBUSY: it has stopped. */
	int (*set_state)(struct recorder *recorder, enum rubato_state state);
	/* Whether a named trace outlives this recorder. */
	void (*persist)(struct recorder *recorder, bool persists);
	int (*keep)(struct recorder *recorder, enum recorder_note note, const void *data,
		    size_t size);
	/* Adds a NUL. The caller frees the data, even after a failure. */
	int (*recall)(struct recorder *recorder, enum recorder_note note, char **data,
		      size_t *size);

	/* With RUBATO_FEATURE_RESERVED, and before create(). See common/reserved.h. */
	int (*claim_reserved)(struct recorder *recorder, struct rubato_claim_reserved *claim);
	int (*read_reserved)(struct recorder *recorder, void *copy);
	void (*clear_reserved)(struct recorder *recorder);

	/* Its rules, as common/rules.h describes them. They come before their events. */
	int (*follow)(struct recorder *recorder, pid_t pid);
	int (*add_rule)(struct recorder *recorder, const struct rubato_add_rule *rule);
	/* Lets one trigger fire, which keeps `keep` packets of each ring from being overwritten. */
	int (*arm)(struct recorder *recorder, u64 not_before, u32 keep, bool at_oops);
	int (*triggers)(struct recorder *recorder, struct rubato_trigger_status *status);
	/* Optional. For what the recorder cannot see: as if an event of this id had met the trigger. */
	int (*fire)(struct recorder *recorder, u8 trigger, u32 id, u64 duration_ns);

	/* Its user stacks, as common/unwind.h describes them. The second returns a descriptor. */
	int (*enable_origins)(struct recorder *recorder);
	int (*open_copies)(struct recorder *recorder, u32 queue_size);
	int (*know_stack)(struct recorder *recorder, const struct rubato_know_stack *stack);
	/* As common/waits.h describes it. ENOENT: it has no stacks of waits. EBUSY: it is not running. */
	int (*sweep_waits)(struct recorder *recorder, struct rubato_sweep_waits *sweep);

	/* With RUBATO_FEATURE_READINGS, as common/readings.h says. The first returns a descriptor. */
	int (*open_pulse)(struct recorder *recorder, u64 interval_ns);
	int (*take_beat)(struct recorder *recorder, int pulse); /* once that polls readable */
	int (*put_reading)(struct recorder *recorder, u32 id,
			   const struct rubato_gauge_reading *reading);

	/* From now on, kernel modules that bring events wait until they have been served. */
	int (*watch_modules)(struct recorder *recorder);
	/* Lets them run after `enable`, which returns 1 if it enabled any event, 0 or an error. */
	void (*serve_modules)(struct recorder *recorder, int (*enable)(void *context),
			      void *context);

	/* Tracefs counts the hits that kprobes have missed. Any rise is lost from this ring. */
	void (*count_missed)(struct recorder *recorder, u64 total, const struct ring *ring);
	/* One stretch that spans all in which this cause may have withheld events, or ENOENT. */
	int (*withheld)(struct recorder *recorder, enum rubato_cause cause,
			struct rubato_stretch *all, u64 *lost);

	/* What to poll for these kinds of news, and which have come once poll() has returned. */
	struct pollfd (*await)(struct recorder *recorder, unsigned int news);
	unsigned int (*news)(struct recorder *recorder, const struct pollfd *polled);

	/* Adds the remedy to a failure, if the recorder knows one that its caller did not. */
	void (*explain)(struct recorder *recorder, struct error *error);
	void (*free)(struct recorder *recorder);
};

/* Returns the kind, with the environment's choice in place of RECORDER_AUTO if it has one. */
int recorder_choose(enum recorder_kind wanted, struct error *error);
/* Loads what it takes. A failure names this machine's first obstacle to tracing. */
int recorder_open(enum recorder_kind wanted, struct recorder **recorder, struct error *error);
/* For questions: loads nothing, and gives only an errno. ENOENT: the module is not loaded. */
int recorder_find(enum recorder_kind wanted, struct recorder **recorder);
/* The kind to open in order to attach to this trace. */
enum recorder_kind recorder_holding(const char *name);
/*
 * Returns a descriptor that can only write marks, and is safe to hand on. It loads nothing. One
 * serves all of the module's traces, and each of ftrace's has its own. ENOENT ends the list.
 */
int recorder_open_marks(u32 index);

static inline void recorder_free(struct recorder *recorder)
{
	if (recorder)
		recorder->ops->free(recorder);
}

DEFINE_CLEANUP(struct recorder *, recorder_free)

/* NULL for no recorder, as selection_resolve() takes it. */
static inline struct event_provider *recorder_events(struct recorder *recorder)
{
	return recorder ? &recorder->events : NULL;
}

#endif
