/* SPDX-License-Identifier: MIT */
/*
 * The model turns a trace's events into tasks, CPUs and intervals. To use one: make it, subscribe
 * with model_listen() and model_on(), and run it. It follows only what somebody listens to.
 *
 * It sees every event from the trace's start, so that it enters the selection's window knowing who
 * runs and who waits. The selection only marks what counts. Its memory follows the living tasks.
 */
#ifndef RUBATO_MODEL_MODEL_H
#define RUBATO_MODEL_MODEL_H

#include "consumer/base/map.h"
#include "consumer/base/text/words.h"
#include "consumer/model/actor.h"
#include "consumer/model/events.h"
#include "consumer/model/functions.h"
#include "consumer/model/gaps.h"
#include "consumer/model/spans.h"
#include "consumer/model/system.h"
#include "consumer/read/frequency/speeds.h"
#include "consumer/read/reader/reader.h"

struct counter_sample;

#define HANDLING_DEPTH 8
#define LINGERING 1024 /* tasks that have ended, and that a chain of wakers may still lead to */

struct open_handling {
	struct handling handling;
	u64 nested_ns;
	struct kept_event *entry;
};

struct cpu {
	u32 number;
	bool traced; /* else only its frequency is */
	bool selected;
	bool offline;
	u64 end; /* of its events */

	struct actor *idle;
	struct actor *current; /* NULL if it is not known */
	s32 leaving; /* the tid that the last switch took off, until the next task shows; or -1 */
	u64 since; /* its runs have been told up to here */
	u64 since_error;

	struct open_handling open[HANDLING_DEPTH];
	u32 depth;
	u64 longest_ns; /* of open[0].handling.longest */
	bool net_rx_is_raised;
	u64 sender; /* for the next NET_RX: see struct handling */

	/* The request that has just completed, at that depth. */
	struct transfer completed;
	s32 completed_for; /* a pid, or -1 */
	u64 completed_time; /* or 0 */
	u32 completed_depth;

	struct speed speed;
	u32 khz; /* its step: see speed_step() */
	u32 top_khz; /* boost included */
	bool held; /* at a cap that is well below that */
	bool limit_moved;
	const struct heat_cap *heat; /* that is behind its cap, or NULL; needs PART_HEAT */
	u64 speed_since;

	u64 data[]; /* the listeners' own: see model_reserve() */
};

#define LISTENERS_MAX 48

#define TOPIC(type)                                           \
	struct {                                              \
		u32 count;                                    \
		struct {                                      \
			void (*hear)(void *self, type *news); \
			void *self;                           \
		} listeners[LISTENERS_MAX];                   \
	}

struct topics {
	TOPIC(const struct run) run;
	TOPIC(const struct wait) wait;
	TOPIC(const struct wait) wake; /* a runnable wait, as a wakeup begins it */
	TOPIC(const struct settled)
	settled; /* each `wait` again, later but in order: see settle.c */
	TOPIC(const struct wait) reclaim;
	TOPIC(const struct wait) theft; /* of a running task's CPU, by a hypervisor */
	TOPIC(const struct kill) kill;
	TOPIC(const struct absence) absence;
	TOPIC(const struct handling) handling;
	TOPIC(const struct call) call;
	TOPIC(const struct function_call) function; /* see functions.h */
	TOPIC(const struct request) request;
	TOPIC(const struct mark) mark;
	TOPIC(const struct shown_frame) frame; /* see graphics/frames.h, as for the next */
	TOPIC(const struct gpu_job) gpu_job;
	TOPIC(struct mark) mark_begun; /* one of its listeners may set its tag */
	TOPIC(const struct mark) instant; /* a mark that neither begins nor ends anything */
	TOPIC(const struct counter_sample) counter; /* see counters.h */
	TOPIC(const struct connection) connection; /* see sockets/sockets.h */
	TOPIC(const struct pace) pace;
	TOPIC(const struct stop) stop;
	TOPIC(const struct blind_spot) blind_spot;
	TOPIC(const struct rubato_item) loss; /* or damage */
	TOPIC(const struct event) event; /* each one, once the model has taken it in */
	TOPIC(const struct event) span; /* after the event that ends it: see model_keep_spans() */
	TOPIC(struct actor) forget; /* nothing more will be told of it */
};

/* What it follows besides the scheduler. Listening to a part's topic asks for it. */
enum model_part {
	PART_INTERRUPTS = 1 << 0,
	PART_CALLS = 1 << 1,
	PART_FUNCTIONS = 1 << 15,
	PART_REQUESTS = 1 << 2,
	PART_MARKS = 1 << 3,
	PART_COUNTERS = 1 << 20,
	PART_SPEEDS = 1 << 4,
	PART_RECLAIM = 1 << 5,
	PART_ABSENCES = 1 << 6,
	PART_REASONS = 1 << 7,
	PART_SOCKETS = 1 << 8,
	PART_FRAMES = 1 << 16,
	PART_GPU_JOBS = 1 << 17,
	PART_HEAT = 1 << 18
};

/* The events that the trace was recorded with. */
struct recorded {
	bool switches;
	bool wakeups;
	bool waker_contexts;
	bool wait_stacks;
	bool forks;
	bool irqs;
	bool vectors;
	bool softirqs;
	bool call_entries;
	bool call_exits;
	bool all_calls;
	bool descriptor_calls; /* those that replace a descriptor */
	bool requests;
	bool reclaim;
};

/* All that the model knows of files/, which follows descriptors and paths. */
struct file_hooks {
	void (*bind)(struct model *model);
	const struct file_call *(*find_call)(const char *name);
	void (*enter)(struct model *model, const struct event *event);
	void (*exit)(struct model *model, struct call *call);
	/* A call has ended whose entry was not seen, as a new child's does. */
	void (*exit_alone)(struct model *model, const struct call *call);
	/* From a listing that was begun at `time`. The working folder is AT_FDCWD. */
	void (*list)(struct model *model, s32 pid, s32 fd, const char *path, bool closes_on_exec,
		     u64 time);
	void (*hold)(const struct file *file);
	void (*drop)(const struct file *file);
	/* Events are missing, so no descriptor is known any more. */
	void (*forget)(struct model *model);
	void (*finish)(struct model *model);
	void (*release)(struct model *model);
};

/* Both may be left zero. */
struct frame_choice {
	const char *text; /* a glob for the marks that are frames */
	u64 limit_ns; /* a longer one is late */
	bool only_measures; /* it reads ahead for another model */
};

struct model {
	const struct rubato_trace *trace;
	struct selector selector;
	struct frame_choice frame_choice;
	struct recorded has;
	unsigned int parts;
	int failure; /* the first negative errno */

	/* The window: the selected time that all CPUs cover, up to a pause that never ends. */
	u64 start;
	u64 end;
	u64 covered_since; /* no CPU's events are overwritten from here on */
	u64 paused_ns; /* within the window */
	u64 events; /* so far, within the window, like the next */
	u64 lost;
	bool saw_selected; /* any task that the selection takes */

	struct cpu **cpus; /* by number; NULL for those that the trace lacks */
	size_t cpu_count;
	bool some_untraced;
	const struct event *event; /* that is being taken in, or NULL */
	struct system system;
	struct map *texts; /* that all names are in */
	struct topics topics;

	/* The rest is its own. */
	struct binding **bindings; /* by record_type.index */
	u32 binding_count;
	bool choosy; /* the selection has -e or --where */
	bool grows; /* it may be fed what is not yet in the trace */
	size_t actor_data_size;
	size_t cpu_data_size;
	u64 now;
	u64 due; /* of the next stop or change of speed */

	struct gaps gaps;
	u64 whole_since; /* the end of the last loss or stop */
	struct stops stops;
	size_t stops_passed;
	bool suspended;
	struct speeds *speeds;

	LIST_HEAD(, actor) actors;
	struct map tids; /* the latest actor of each */
	u64 serials;
	struct actor *lingering[LINGERING];
	u64 ended_count;
	struct actor *unheld; /* to be forgotten after this event */

	struct spans spans;
	struct scout *scout; /* or NULL */
	struct map interrupts;
	struct map syscalls;
	struct functions *functions;
	struct requests *requests;
	struct marks *marks;
	struct counters *counters;
	struct reasons *reasons;
	struct sockets *sockets;
	struct frames *frames;
	struct gpu_jobs *gpu_jobs;
	struct heat *heat;
	bool marks_stay_on_thread; /* it reads them ahead for another model */
	const struct file_hooks *on_files; /* or NULL: see files_follow() */
	struct files *files;
};

/* The selection may be NULL. Names go into `texts`, which has no values and may outlive it. */
int model_new(const struct rubato_trace *trace, const struct rubato_selection *selection,
	      struct map *texts, struct model **model);
/* Tells nobody anything. */
void model_free(struct model *model);
DEFINE_CLEANUP(struct model *, model_free)

/* Before it starts */

#define model_listen(model, topic, function, state)                        \
	do {                                                               \
		__auto_type topic_ = &(model)->topics.topic;               \
		if (topic_->count == LISTENERS_MAX) {                      \
			model_fail(model, -E2BIG);                         \
			break;                                             \
		}                                                          \
		topic_->listeners[topic_->count].hear = (function);        \
		topic_->listeners[topic_->count++].self = (void *)(state); \
	} while (0)

/* Makes spans of these kinds, a bit for each, and for that keeps the events that begin them. */
void model_keep_spans(struct model *model, unsigned int kinds);
/* Only keeps those events. */
void model_keep_beginnings(struct model *model, unsigned int kinds);

/* Zeroed bytes of a listener's own in each actor, and in each CPU. */
struct place {
	size_t in_actor;
	size_t in_cpu;
};

struct place model_reserve(struct model *model, size_t actor_size, size_t cpu_size);

static inline void *actor_data(const struct actor *actor, struct place place)
{
	return (char *)actor->data + place.in_actor;
}

static inline void *cpu_data(const struct cpu *cpu, struct place place)
{
	return (char *)cpu->data + place.in_cpu;
}

/* Running it */

struct progress_report {
	void (*tell)(void *context, u64 done, u64 all); /* or NULL */
	void *context;
};

/* Reads the trace up to the window's end, with the three functions below. */
int model_run(struct model *model, struct progress_report progress);
/* Starts it, for a caller who feeds it the reader's items. `everything` must outlive that. */
int model_prepare_run(struct model *model, struct rubato_selection *everything,
		      struct rubato_reader **reader);
/*
 * Feeds it only marks and frames, up to the window's end or until `enough`, which may be NULL, is set. What
 * is open then stays so.
 */
int model_run_marks(struct model *model, const struct rubato_selection *window, const bool *enough);

int model_start(struct model *model);
/* Takes every item of the events channel, in order. It accepts any other too. */
int model_feed(struct model *model, const struct rubato_item *item);
/* Tells what is still in progress at the window's end. The actors stay, for model_forget_all(). */
int model_finish(struct model *model);
/* Tells `forget` of each actor that is left, although they stay until the model is freed. */
void model_forget_all(struct model *model);

/* Goes on with the same trace as it has grown. Subscriptions to events are lost. */
int model_move(struct model *model, const struct rubato_trace *trace);
/* The same at less cost, if the trace is still the same object. Its speeds do not go on. */
int model_extend(struct model *model);
/* No item is left before this time, so a pause or a hotplug up to then takes effect. */
void model_reach(struct model *model, u64 time);

/* For listeners */

static inline void model_fail(struct model *model, int failure)
{
	if (!model->failure)
		model->failure = failure;
}

/* If memory is short, these three fail the model. The first two then give NULL, the last "". */
void *model_alloc(struct model *model, size_t size);

static inline void *model_row(struct model *model, struct map *map, const void *key, size_t size)
{
	void *row = map_value(map_add(map, key, size));

	if (unlikely(!row))
		model_fail(model, -ENOMEM);
	return row;
}

/* Always the same copy, so that its address is a key. */
const char *model_text(struct model *model, const void *bytes, size_t length);

static inline const char *model_string(struct model *model, const char *text)
{
	return model_text(model, text, strlen(text));
}

static inline u64 within_window(const struct model *model, u64 start, u64 end)
{
	return overlap(start, end, model->start, model->end);
}

/* Whether events may be missing from a stretch that has already begun. */
static inline bool crosses_gap(const struct model *model, u64 start, u64 end)
{
	return start < model->whole_since ||
	       (model->gaps.count && gaps_cross(&model->gaps, start, end));
}

/* Whether -e and --where take it. */
bool model_chooses(struct model *model, const struct rubato_item *item);

static inline bool model_takes_task(const struct model *model, const struct actor *actor)
{
	return actor ? actor->selected : !model->selector.by_task;
}

static inline bool has_interrupts(const struct model *model)
{
	return model->has.irqs || model->has.vectors || model->has.softirqs;
}

/* NULL if the trace has no such CPU. */
static inline struct cpu *model_cpu(const struct model *model, u64 number)
{
	return number < model->cpu_count ? model->cpus[number] : NULL;
}

#define for_each_cpu(cpu, model)                                 \
	for (size_t cpu_ = 0; cpu_ < (model)->cpu_count; cpu_++) \
		if (((cpu) = (model)->cpus[cpu_]))

/* Tells the run in progress up to then. The same task goes on running. */
void model_cut_run(struct model *model, struct cpu *cpu, u64 time, u64 error);

/*
 * Tells `settled` of a running task's last waits, although their stack may yet come. Unless that is
 * `urgent`, it first gives the stack a moment. Returns whether they have been told.
 */
bool model_settle(struct model *model, struct actor *actor, bool urgent);
/* What the kernel was doing for a task that a sample met. */
enum reason model_reason_of_sample(struct model *model, const struct rubato_item *sample);
/* The kernel's lock for which such a task was spinning, or NULL. */
const char *model_lock_of_sample(struct model *model, const struct rubato_item *sample);
/* The path of its cgroup; but NULL for the root, and if it is not known. */
const char *model_cgroup(struct model *model, const struct actor *actor);

/* Its frequency; but no two measurements are the same, so those are rounded to 100 MHz. */
u32 speed_step(const struct speed *speed);
/* Whether it is at a cap that is well below that top frequency. */
bool speed_is_held(const struct speed *speed, u32 top_khz);

#endif
