/* SPDX-License-Identifier: MIT */
/* A task as a report follows it: what it is doing now, and what it has lately waited for. */
#ifndef RUBATO_MODEL_ACTOR_H
#define RUBATO_MODEL_ACTOR_H

#include "consumer/analysis/report/tally.h"
#include "consumer/read/trace/task.h"

#define PRIO_NORMAL 120
#define PRIO_FAIR 100 /* a lower number is real-time */

enum wait_kind {
	WAIT_SLEEP,
	WAIT_BLOCKED, /* uninterruptibly */
	WAIT_DISK, /* either of those, if a block request ended it */
	WAIT_RUNNABLE,
	WAIT_INTERRUPTED,
	WAIT_RECLAIM,
	WAIT_KINDS,
	/* What else a task can have been doing. */
	WAIT_NONE = WAIT_KINDS,
	WAIT_UNKNOWN
};

/* Why a task sleeps, as far as its syscall tells. */
enum intent {
	INTENT_UNSURE,
	INTENT_CHOICE,
	INTENT_LOCK
};

enum reclaim_kind {
	RECLAIM_DIRECT,
	RECLAIM_CGROUP,
	RECLAIM_COMPACTION
};

struct request {
	u64 duration; /* 0 if it was not seen to be issued */
	const struct actor *issuer;
	const char *operation;
	u32 device;
	u32 bytes;
};

struct wait {
	u64 start;
	u64 end;
	u64 error;
	u8 kind;
	u8 intent;
	u8 reclaim;
	bool uninterruptible;
	bool preempted; /* runnable, and on the CPU that it was taken off */
	bool woken; /* runnable after a sleep */
	bool unfinished; /* `end` is that of the trace */
	s16 prio;
	u32 cpu; /* if runnable, the one in whose queue it stayed longest */
	u32 khz;
	struct actor *waker; /* or NULL */
	const struct interrupt *interrupt; /* that woke it, or took its time */
	const char *call; /* the syscall that it was in */
	const struct file *file; /* of that call */
	union {
		struct request request;
		struct {
			u64 start;
			u64 end;
		} queued; /* on `cpu` */
	};
};

/* Short waits of one kind that follow each other closely, and so are one stall. */
struct burst {
	struct wait wait; /* from the first's start to the last's end */
	u64 total;
	u64 last;
	u64 rounds;
	u64 lead; /* of wait.interrupt over the others; or the wait for wait.request */
	u32 top_khz; /* under a frequency limit: what the CPU could do */
	bool standing; /* that limit is older than the trace */
};

enum stall_kind {
	STALL_RUNNABLE,
	STALL_INTERRUPTED,
	STALL_LATE, /* woken only after a long interrupt on an idle CPU */
	STALL_RECLAIM,
	STALL_BLOCKED,
	STALL_LOCK,
	STALL_ASLEEP, /* until another task woke it: for a lock or for work */
	STALL_SLOWED,
	STALL_KINDS,
	STALL_NONE = STALL_KINDS
};

#define CALL_ARGUMENTS 4

struct call_state {
	struct call *call; /* NULL outside one */
	u64 start;
	u64 error;
	bool counted;
	u8 intent;
	u64 arguments[CALL_ARGUMENTS];
	struct file *file;
};

enum actor_state {
	ACTOR_UNKNOWN,
	ACTOR_RUNNING,
	ACTOR_WAITING
};

struct actor {
	struct task task; /* as last named */
	const char *comm; /* the report's copy */
	u32 number; /* among the actors */
	bool selected;
	bool of_kernel;
	bool of_rubato;
	s16 prio;
	enum actor_state state;
	const struct actor *creator;
	u64 exit_time; /* when it began to exit, or 0 */

	struct wait wait; /* the one in progress */
	u32 queue; /* the CPU that it is runnable on */
	u64 queued_since;
	bool queue_is_sure;
	bool wake_chosen;
	struct call_state call;
	u32 reclaim_depth;
	struct wait reclaim;

	/* Its past. */
	u64 known_since;
	u64 waited[WAIT_KINDS];
	struct remembered *past;
	u32 past_count;

	struct stalls *stalls; /* NULL until it has had one */
	struct run *run; /* the last that it added to */
	struct process *process;
	u64 switches;
	u64 preemptions;
	struct length interrupted;
	struct tally wakeups;
	u64 samples;
	u64 calls;
	u64 call_errors;
	struct tally call_time;
};

static inline bool actor_is_idle(const struct actor *actor)
{
	return !actor->task.tid;
}

/* clang-format off */
#define ACTOR_COLUMNS { "comm", "Task", REPORT_TEXT }, { "tid", "Thread", REPORT_ID }
#define ACTOR_CELLS(actor) cell_text((actor)->comm), cell_number((actor)->task.tid)
/* clang-format on */

struct analysis;

/* NULL for no task, for the idle task, and on failure. */
struct actor *actor_get(struct analysis *analysis, const struct task *task);
/* By a field of an event, whose packet's tasks may name it. */
struct actor *actor_by_tid(struct analysis *analysis, const struct task_table *tasks, s32 tid);
void actor_name(struct analysis *analysis, struct actor *actor, const struct task *task);
void actors_release(struct analysis *analysis);

/* Adds a finished wait to its past, of which it keeps the long and the recent. */
void past_note(struct analysis *analysis, struct actor *actor, const struct wait *wait);
void past_forget(struct actor *actor, u64 time);

struct activity {
	enum wait_kind kind;
	u64 ns;
	const struct wait *wait; /* the longest of the kind, if one is remembered */
};

/* What it spent most of that stretch on. */
struct activity past_main_activity(const struct actor *actor, u64 start, u64 end);

#endif
