/* SPDX-License-Identifier: MIT */
/*
 * A report takes one pass over a trace. Each event goes to the handler of its kind, which moves a
 * model of the machine's tasks and CPUs along and adds to the views' sums. A wait that is the worst
 * of its kind for its task so far is explained at once, from the short past that each task and CPU
 * keeps. So memory follows the tasks and files, and not the events.
 *
 * The model sees every event, from the trace's start. A selection only decides what is counted.
 */
#ifndef RUBATO_REPORT_ANALYSIS_H
#define RUBATO_REPORT_ANALYSIS_H

#include <sys/param.h>

#include "consumer/analysis/findings/stall.h"
#include "consumer/analysis/make.h"
#include "consumer/analysis/report/map.h"
#include "consumer/model/actor.h"
#include "consumer/model/gaps.h"
#include "consumer/model/spans.h"
#include "consumer/model/system.h"
#include "consumer/read/frequency/speeds.h"

#define US 1000ULL
#define MS 1000000ULL

/* Events */

enum event_kind {
	EVENT_OTHER,
	EVENT_SWITCH,
	EVENT_WAKE,
	EVENT_FORK,
	EVENT_IRQ,
	EVENT_VECTOR,
	EVENT_SOFTIRQ,
	EVENT_IDLE,
	EVENT_TIMER,
	EVENT_RECLAIM,
	EVENT_REQUEST,
	EVENT_CALL_ENTRY,
	EVENT_CALL_EXIT,
	EVENT_WAKEUP_SOURCE,
	EVENT_SAMPLE,
	EVENT_KINDS
};

#define BINDING_FIELDS 6

struct cpu;
struct event;
typedef void event_handler(struct analysis *analysis, const struct event *event);

/* What a report makes of one class of events. */
struct binding {
	event_handler *handle; /* or NULL */
	enum event_kind kind;
	int variant;
	u8 fields[BINDING_FIELDS]; /* the indexes of those that the handler reads */
	void *memo; /* the handler's own */
};

struct event {
	const struct rubato_item *item;
	struct binding *binding;
	struct cpu *cpu;
	struct actor *actor; /* its context, or NULL */
	u64 time;
	u64 error;
	bool chosen; /* by the selection's -e, --where and --cpu */
};

static inline u64 event_number(const struct event *event, int field)
{
	return field_number(event->item, event->binding->fields[field]);
}

/* The report's own copy. */
const char *event_text(struct analysis *analysis, const struct event *event, int field);

int events_bind(struct analysis *analysis);
bool events_include(const struct analysis *analysis, const char *name);

/* CPUs */

struct interrupt {
	enum event_kind kind;
	const char *name;
	s32 number;
	bool is_timer;
	bool is_ipi;
	struct tally time; /* without those nested in it */
};

struct open_interrupt {
	struct interrupt *interrupt;
	u64 start;
	u64 error;
	u64 nested;
	bool counted;
};

#define INTERRUPT_DEPTH 8

/* A stretch in which one task had the CPU, less `stolen`. */
struct slice {
	u64 start;
	u64 end;
	u64 stolen;
	struct actor *actor;
	const struct interrupt *interrupt; /* the last that stole from it */
	s16 prio;
};

#define SLICES 4096

/* What has ended a CPU's idle period, as far as is known yet. */
struct idle_exit {
	bool pending;
	const struct interrupt *interrupt;
	const char *timer;
	const struct actor *woken;
};

struct cpu {
	u32 number;
	bool present;
	bool traced;
	bool selected;
	bool offline;
	u64 end; /* of its events */
	struct actor idle;
	struct actor *current; /* NULL if it is not known */
	u64 since; /* it is accounted for up to here */
	u64 since_error;

	struct slice slice; /* in progress */
	struct slice *slices; /* a ring */
	u64 slice_count;
	struct open_interrupt open[INTERRUPT_DEPTH];
	u32 depth;
	const struct interrupt *longest; /* within the outermost */
	u64 longest_ns;
	struct burst burst; /* of interrupts */
	struct request completed; /* just now, at `completed_depth` */
	u64 completed_time;
	u32 completed_depth;

	struct speed speed;
	u32 khz; /* of its row, or 0 */
	u32 limit_khz;
	u32 top_khz; /* boost included */
	bool limit_moved;
	bool measured;
	u64 khz_since;
	u64 held_ns;
	u64 unknown_ns;

	struct idle_exit idle_exit;
	u32 idle_state;
	u64 idle_since; /* or 0 */
	u64 idle_error;

	struct length busy;
	struct length idling;
	struct length interrupted;
	u64 switches;
};

/* A task's time on one CPU at one frequency. */
struct run {
	const struct actor *actor;
	u32 cpu;
	u32 khz;
	struct length time;
};

#define LATENCY_STEP_BITS 7 /* buckets from one power of two to the next */
#define LATENCY_BUCKETS ((64 - LATENCY_STEP_BITS + 1) << LATENCY_STEP_BITS)

struct analysis {
	const struct report_request *request;
	const struct rubato_trace *trace;
	struct report *report;
	struct selector selector;
	bool choosy; /* the selection has -e or --where */
	struct binding *bindings; /* by record_type.index */
	bool has[EVENT_KINDS];
	bool has_all_calls;
	bool follows_descriptors; /* it has the calls that replace one */
	struct system system;

	u64 start; /* of the window */
	u64 end;
	struct gaps gaps;
	u64 whole_since; /* the end of the last loss, pause or suspend */
	u64 left_out[VIEWS];
	struct spans *spans;
	struct speeds *speeds;
	u64 speeds_due;
	u64 paused_since; /* or 0 */
	u64 paused_ns;
	bool suspended;
	bool some_untraced;

	struct cpu *cpus; /* by number */
	size_t cpu_count;
	struct map actors;
	struct map tids; /* the latest actor of each */
	u64 notable_ns; /* a shorter wait is not remembered by itself */
	u64 threshold_ns;
	u64 trigger_ns; /* the length of the span that fired one, or 0 */
	struct stall doubt; /* the longest sleep that syscalls could show to be a stall */
	struct around *around;

	/* The views' sums. */
	struct map runs;
	struct map waits;
	struct tally wakeups;
	u64 latencies[LATENCY_BUCKETS]; /* fine, for percentiles */
	u64 latency_rows[64]; /* of the histogram */
	struct worst_cases worst_wakeups;
	struct map calls;
	struct files *files;
	struct map interrupts;
	struct map interrupt_cpus;
	struct map disks;
	struct map issuers;
	struct worst_cases worst_requests;
	struct map frequencies;
	u64 frequency_lost;
	struct map idle_states;
	struct map idle_wakers;
	struct map suspends;
	struct map wakeup_sources;
	struct map functions;
	u64 samples;
	struct map marks;
};

static inline u64 overlap(u64 start, u64 end, u64 other_start, u64 other_end)
{
	start = MAX(start, other_start);
	end = MIN(end, other_end);
	return end > start ? end - start : 0;
}

static inline u64 within_window(const struct analysis *analysis, u64 start, u64 end)
{
	return overlap(start, end, analysis->start, analysis->end);
}

static inline bool has_interrupts(const struct analysis *analysis)
{
	return analysis->has[EVENT_IRQ] || analysis->has[EVENT_VECTOR] ||
	       analysis->has[EVENT_SOFTIRQ];
}

/* Whether events may be missing from that stretch. */
static inline bool crosses_gap(const struct analysis *analysis, u64 start, u64 end)
{
	return start < analysis->whole_since ||
	       (analysis->gaps.count && gaps_cross(&analysis->gaps, start, end));
}

/* Of a view that is not about tasks, such as `irq`. */
static inline bool event_counts(const struct analysis *analysis, const struct event *event)
{
	return event->chosen && event->time >= analysis->start;
}

static inline bool event_counts_for_task(const struct analysis *analysis, const struct event *event)
{
	return event_counts(analysis, event) &&
	       (event->actor ? event->actor->selected : !analysis->selector.by_task);
}

static inline const char *analysis_text(struct analysis *analysis, const char *text)
{
	return report_intern(analysis->report, text, strlen(text));
}

/* NULL if the trace has no such CPU. */
static inline struct cpu *analysis_cpu(const struct analysis *analysis, u64 number)
{
	return number < analysis->cpu_count && analysis->cpus[number].present ?
		       &analysis->cpus[number] :
		       NULL;
}

#define for_each_cpu(cpu, analysis) \
	for ((cpu) = (analysis)->cpus; (cpu) < (analysis)->cpus + (analysis)->cpu_count; (cpu)++)

static inline bool actor_is_named(const struct actor *actor, const struct task *task)
{
	return actor->task.tid == task->tid && actor->task.start_ns == task->start_ns &&
	       actor->task.cgroup == task->cgroup && actor->task.pid == task->pid &&
	       !memcmp(actor->task.comm, task->comm, RUBATO_COMM_SIZE);
}

/* Finds or makes the row with that key, for the pointer `row`. */
#define ROW(analysis, map, row, ...)                                                 \
	((row) = row_get((analysis)->report, &(analysis)->map, MAP_KEY(__VA_ARGS__), \
			 sizeof(*(row))))

/* window.c */
int window_prepare(struct analysis *analysis);
void window_describe(struct analysis *analysis);
void window_note_loss(struct analysis *analysis, const struct rubato_item *loss);
/* Nothing is known of any CPU from this moment on, or up to it. */
void window_interrupt(struct analysis *analysis, u64 time);
void window_resume(struct analysis *analysis, u64 time);
event_handler on_pause;

/* sched.c */
event_handler on_switch, on_wake, on_migrate, on_fork, on_task_exit, on_reclaim_begin,
	on_reclaim_end;
enum wake_variant {
	WAKE_BEGUN,
	WAKE_QUEUED,
	WAKE_NEW
};
/* The task of an event is not the one that its CPU was known to run. */
struct actor *sched_adopt(struct analysis *analysis, struct cpu *cpu, const struct task *task);
/* Ends the slice in progress. */
void sched_cut_slice(struct analysis *analysis, struct cpu *cpu, u64 time);
/* Accounts for the CPU up to then, and forgets what it was doing. */
void sched_drop_cpu(struct analysis *analysis, struct cpu *cpu, u64 time);
/* Judges the waits that are still in progress. */
void sched_finish(struct analysis *analysis);

/* Each of the rest is in the file of its view. */
#define DECLARE_VIEW(name) void view_##name(struct analysis *analysis, struct report_view *view);
REPORT_VIEWS(DECLARE_VIEW)

void cpu_account(struct analysis *analysis, struct cpu *cpu, u64 time, u64 error);
enum run_grouping {
	RUNS_BY_TASK,
	RUNS_BY_CPU, /* and by task, like the next */
	RUNS_BY_KHZ
};
/* Fills `sums` with struct run. */
void cpu_sum_runs(struct analysis *analysis, struct map *sums, enum run_grouping grouping);
void wakeup_account(struct analysis *analysis, struct actor *actor, const struct event *event);
void offcpu_account(struct analysis *analysis, const struct actor *actor, const struct wait *wait);

event_handler on_call_entry, on_call_exit;

event_handler on_interrupt_entry, on_interrupt_exit;
/* "IRQ 24 (nvme0q1)", "the NET_RX softirq". */
const char *interrupt_title(struct analysis *analysis, const struct interrupt *interrupt);

event_handler on_request_complete, on_request;
const char *disk_name(struct analysis *analysis, u32 device);

event_handler on_online;
/* Takes in the changes of frequency up to then. */
int frequency_advance(struct analysis *analysis, u64 time);
void frequency_account(struct analysis *analysis, struct cpu *cpu, u64 time);
bool frequency_is_held(const struct cpu *cpu);

event_handler on_idle, on_timer;
void idle_account_state(struct analysis *analysis, struct cpu *cpu, u64 time, u64 error);
/* The idle period is over. `next` is the task that now runs, if any. */
void idle_account_exit(struct analysis *analysis, struct cpu *cpu, const struct actor *next,
		       u64 time);

event_handler on_suspend, on_wakeup_source;
void power_note_interrupt(struct analysis *analysis, const struct interrupt *interrupt, u64 time);

event_handler on_sample;
event_handler on_mark, on_mark_span;

#endif
