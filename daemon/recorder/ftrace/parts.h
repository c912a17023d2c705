/* SPDX-License-Identifier: MIT */
/*
 * What the files of this recorder ask of each other. The caller has the lock, except for the
 * functions that free. Those that return an int give a negative errno on failure.
 */
#ifndef RUBATO_FTRACE_PARTS_H
#define RUBATO_FTRACE_PARTS_H

#include "consumer/base/clock.h"
#include "consumer/format/schema/layout.h"
#include "daemon/recorder/ftrace/ftrace.h"

extern const struct recorder_ops ftrace_ops;
extern const struct event_provider ftrace_events;
extern const struct ring_provider ftrace_rings;

/* life.c */

u64 ftrace_extra_memory(enum rubato_mode mode, u64 ring_size);
int ftrace_create(struct recorder *recorder, struct rubato_trace_description *trace,
		  const struct cpu_list *cpus);
int ftrace_attach(struct recorder *recorder, struct rubato_trace_description *trace);
int ftrace_set_state(struct recorder *recorder, enum rubato_state state);
void ftrace_free(struct recorder *recorder);

/* lanes.c */

/* Adds those of the CPUs that are present and have none yet. Returns how many. */
int ftrace_add_lanes(struct ftrace *ftrace);
void ftrace_free_lanes(struct ftrace *ftrace);
/* Whether the kernel's clocks stand still, so that the times of events are not known. */
void ftrace_freeze_time(struct ftrace *ftrace, bool is_frozen);

#define for_each_lane(lane, ftrace)                                \
	for (u32 cpu_ = 0; cpu_ < (ftrace)->recorder.cpus; cpu_++) \
		for (struct lane *lane = (ftrace)->lanes[cpu_]; lane; lane = NULL)

/* rings.c */

int ring_make(struct ftrace *ftrace, enum rubato_channel channel, u32 cpu,
	      struct ftrace_ring **ring);
void ring_unmake(struct ftrace_ring *ring);

/* round.c */

enum trait {
	TRAIT_NOT_OWNERS = 1 << 0, /* it is left out if the recorder causes it */
	TRAIT_SYSCALL = 1 << 1,
	TRAIT_SPECIAL = 1 << 2 /* its recipe's note is a struct special */
};

/* Converts what a recipe cannot. It starts a larger struct, which is freed with the recorder. */
struct special {
	void (*take)(struct lane *lane, const struct special *special,
		     const struct kernel_record *record);
	struct special *next;
};

/* To the hook, or else into the ring. */
void lane_emit(struct lane *lane, const struct packed_event *event,
	       enum rubato_waker_context context);

/* readings.c */

int readings_open_pulse(struct recorder *recorder, u64 interval_ns);
int readings_take_beat(struct recorder *recorder, int pulse);
int readings_put(struct recorder *recorder, u32 id, const struct rubato_gauge_reading *reading);

/* pump.c */

int pump_start(struct ftrace *ftrace);
void pump_free(struct pump *pump);

/* events.c */

/* Makes the recipe of a type special, and returns `size` zeroed bytes or NULL. */
void *events_add_special(struct ftrace *ftrace, struct recipe *recipe, size_t size);
/* Binds the recipe to the event "group:name", and enables that. */
int events_start(struct ftrace *ftrace, const char *name, u32 type, u32 id, struct recipe *recipe,
		 u8 traits);
int events_start_marks(struct ftrace *ftrace);

/* An event of the side instance. */
struct side_event {
	const char *name;
	/* With none, it only tells the roster what it tells in any trace. */
	void (*take)(struct lane *lane, const struct packed_event *event);
	const struct schema_field *fields; /* of the payload that `take` gets */
	u32 field_count;
	const char *filter;
};

#define SIDE_FIELDS(list) (list), ARRAY_SIZE(list)

/* `name` stands in for the event's own, unless it is NULL. */
int side_watch(struct ftrace *ftrace, const struct side_event *event, const char *name);
/* The same for a kprobe, which it defines. */
int side_probe(struct ftrace *ftrace, const struct side_event *event, const char *kind,
	       const char *definition);

/* syscalls.c and paths.c */

/* The entry of a call whose payload is put together from its registers. */
struct call_entry {
	struct special special;
	u32 id;
	bool numbered;
	u8 arguments[RUBATO_SYSCALL_ARGUMENTS]; /* enum rubato_argument */
	u8 recorded; /* how many of them the kernel's record has */
	u8 flags_at; /* the argument that may say AT_EMPTY_PATH, or 0 */
};

int syscalls_enable(struct ftrace *ftrace, const struct syscall_request *request);
/* At the end of a round: marks the time in which 32-bit programs made calls. */
void syscalls_tell_unseen(struct ftrace *ftrace);

void paths_watch(struct ftrace *ftrace);
/* For a call whose exit is not recorded. */
int paths_watch_exit(struct ftrace *ftrace, const char *name);
void paths_take_entry(struct lane *lane, const struct special *special,
		      const struct kernel_record *record);
/* Before a record is taken, while any call is open. */
void paths_make_way(struct lane *lane, const struct kernel_record *record, bool is_syscall);
/* Writes the entries that are held. With `forget`, it awaits none of their paths any more. */
void paths_flush(struct ftrace *ftrace, bool forget);

/* tasks.c */

/* Needs no lock. Returns false, with an empty text, if the task is gone. */
bool tasks_read_proc(s32 tid, const char *file, char *text, size_t size);
int tasks_watch(struct ftrace *ftrace);
/* Reads /proc again, as the side has lost records or has only begun. */
void tasks_survey(struct ftrace *ftrace);
void tasks_free(struct tasks *tasks);

/* own_fields.c */

/* Whether the event "group:name" can have the field that the next revision of its class adds. */
bool own_fields_can_add(const struct ftrace *ftrace, const char *event);
int own_fields_add(struct ftrace *ftrace, const char *event, struct recipe *recipe);
void own_fields_free(struct own_fields *fields);

/* machine.c: the frequency channel */

int machine_watch(struct ftrace *ftrace);
void machine_report(struct ftrace *ftrace, u32 id, const void *payload, u32 size);
void machine_restate(struct ftrace *ftrace);
void machine_report_pause(struct ftrace *ftrace, bool paused);
/* Reports the CPUs that have come or gone, and a step of the wall clock. */
void machine_look(struct ftrace *ftrace);
/* The side has lost so many records. */
void machine_lose(struct ftrace *ftrace, u64 count);

/* journal.c */

/* From now on, what is asked of the trace is noted in its estate. */
int journal_begin(struct ftrace *ftrace);
/* Without the lock. Asks it all again. */
int journal_replay(struct ftrace *ftrace);
/* Changes with the layout of its file. */
u32 journal_layout(void);
void journal_free(struct journal *journal);

#endif
