/* SPDX-License-Identifier: MIT */
/*
 * What the model tells its listeners. Each interval is told once, when it is over. Its pointers to
 * actors hold only during that call: keep a `struct who`, or use actor_hold().
 */
#ifndef RUBATO_MODEL_INTERVALS_H
#define RUBATO_MODEL_INTERVALS_H

#include <stdint.h>
#include <sys/param.h>

#include "common/types.h"
#include "consumer/base/text/value.h"

#define US 1000ULL
#define MS 1000000ULL

struct actor;
struct connection;
struct cpu;
struct file;
struct gpu_job;
struct kept_event;
struct kept_stack;
struct shown_frame;

/* A task under the name that it had at some moment. All zero stands for nobody. */
struct who {
	u64 serial; /* tells apart the tasks that have had one tid */
	const char *comm;
	s32 tid;
	s32 pid; /* or -1 */
};

/* As far as that is known. */
static inline bool who_shares_process(const struct who *a, const struct who *b)
{
	return a->pid >= 0 && a->pid == b->pid;
}

enum extent {
	EXTENT_WHOLE,
	EXTENT_UNFINISHED, /* no end was seen; `end` is when the model gave up on one */
	EXTENT_HEADLESS, /* no beginning was seen; `start` is no earlier than the true one */
	EXTENT_BROKEN /* it crosses a gap, so its two ends may not belong together */
};

struct when {
	u64 start;
	u64 end;
	u64 error; /* of both ends together */
	u8 extent;
	bool counts; /* the selection takes the event at one of its ends, or its span */
};

static inline u64 when_length(const struct when *when)
{
	return when->end - when->start;
}

static inline u64 error_sum(u64 a, u64 b)
{
	return a + b < a ? UINT64_MAX : a + b;
}

static inline u64 overlap(u64 start, u64 end, u64 other_start, u64 other_end)
{
	start = MAX(start, other_start);
	end = MIN(end, other_end);
	return end > start ? end - start : 0;
}

/* One task, or the idle task, had a CPU: under one name and at one frequency. */
struct run {
	struct when when;
	struct actor *actor;
	struct cpu *cpu;
	struct actor *next; /* if a switch ended it, else NULL */
	bool preempted; /* that switch left the task runnable */
};

enum interrupt_kind {
	INTERRUPT_IRQ,
	INTERRUPT_VECTOR, /* one of an x86 CPU's own, such as its timer */
	INTERRUPT_SOFTIRQ,
	INTERRUPT_UNSEEN /* it has no events, and is known only from a wakeup within it */
};

/* There is one for each source. It lasts as long as the model. */
struct interrupt {
	enum interrupt_kind kind;
	s32 number;
	const char *name;
	const char *title; /* "IRQ 24 (nvme0q1)", "the NET_RX softirq" */
	bool is_timer;
	bool is_ipi;
	bool is_net_rx;
	bool is_rcu;
};

/* One call of an interrupt's handler. */
struct handling {
	struct when when;
	const struct interrupt *interrupt;
	struct cpu *cpu;
	u64 own_ns; /* without those nested in it */
	u64 sender; /* of NET_RX: the serial of the one task whose packets it delivers, or 0 */

	/* Of the outermost only. */
	bool outermost;
	u64 since; /* its start; or when it got the CPU back, if a real-time kernel preempted it */
	const struct interrupt *longest; /* among it and those nested in it */
};

/* What a block request was. */
struct transfer {
	u64 duration; /* 0 if it was not seen to be issued */
	const char *operation;
	u32 device;
	u32 bytes;
	u8 reason; /* REASON_SWAP or REASON_IO_LIMIT, if its first bio showed that */
};

/* From its issue to a device until it completes: see requests.c. */
struct request {
	struct when when;
	struct actor *actor; /* that queued it, or NULL */
	struct transfer transfer;
	u32 front; /* the disk to which its own is one of several paths, or else its own */
	u32 parts; /* 1, or more if a device split it and told only when all were done */
	bool failed;
};

enum wait_kind {
	WAIT_SLEEP,
	WAIT_BLOCKED, /* uninterruptibly */
	WAIT_DISK, /* either of those, if a block request ended it */
	WAIT_RUNNABLE,
	WAIT_RECLAIM, /* told as `reclaim`, since other waits lie within it */
	WAIT_INTERRUPTED, /* told as `handling` */
	WAIT_KINDS
};

/* Why a task sleeps, as far as its syscall, its stack or its sockets tell. */
enum intent {
	INTENT_UNSURE,
	INTENT_CHOICE, /* it takes a nap, or has no work */
	INTENT_LOCK,
	INTENT_REPLY, /* it has asked for something, as a client does, and has no answer yet */
	INTENT_CHILD /* for a child to end or to exec, or for a thread to end */
};

/* What the kernel held a task up for, where more is known than the wait's kind. */
enum reason {
	REASON_NONE,
	REASON_FAULT,
	REASON_SWAP,
	REASON_MEMORY_LIMIT,
	REASON_IO_LIMIT,
	REASON_DIRTY,
	REASON_STOPPED,
	REASON_NETWORK,
	REASON_STEAL,
	REASON_OOM,
	REASON_GPU,
	REASONS
};

/* Words for a wait. All are from model_text(), or literals, and any may be NULL. */
struct note {
	const char *subject; /* the lock, cgroup, device or address. Waits add up by it */
	const char *phrase; /* goes on from "waited 20 ms in read": "for mmap_lock" */
	const char *advice; /* sentences, if there is something better to say than by its cause */
};

enum reclaim_kind {
	RECLAIM_DIRECT,
	RECLAIM_CGROUP,
	RECLAIM_COMPACTION
};

/* A task, an interrupt or neither. */
struct waker {
	struct who task;
	const struct interrupt *interrupt;
};

/* A task did not get on with its own work. */
struct wait {
	struct when when;
	struct actor *actor;
	u8 kind;
	u8 intent;
	u8 reason; /* final once it is settled, like `intent`, `note` and `author` */
	u8 reclaim;
	bool within_reclaim;
	bool is_nap; /* its syscall does nothing but sleep for a time */
	bool uninterruptible;
	bool traced; /* REASON_STOPPED, by ptrace */
	bool preempted; /* runnable, and on the CPU that it was taken off */
	bool woken; /* runnable after a sleep, which `waker` ended */
	s16 prio;
	u32 cpu; /* if runnable, the one in whose queue it stayed longest */
	struct waker waker; /* if an interrupt only passed on what a task had sent, that task */
	struct who author; /* who brought the reason about, as by a signal; or nobody */
	struct note note;
	u64 retried_ns; /* just before it, in waits for the same reply that timed out */
	const char *call; /* the syscall that it was in, or NULL */
	const struct file *file; /* of that call, or NULL; see file_hold() */
	union {
		struct transfer transfer; /* of WAIT_DISK */
		struct {
			u64 start;
			u64 end;
		} queued; /* of WAIT_RUNNABLE, on `cpu` */
	};
};

/* A wait with all that is known of it. */
struct settled {
	const struct wait *wait;
	const struct kept_stack *stack; /* or NULL, like the next: they need PART_ABSENCES */
	const struct kept_stack *waker_stack;
};

/* The kernel has killed a task for want of memory. */
struct kill {
	u64 time;
	u32 cpu;
	struct who victim;
	struct who author; /* whose allocation had failed, or nobody */
	bool selected; /* the victim */
	const char *cgroup; /* the victim's, or NULL */
	u64 bytes; /* that it had in memory, or 0 if that is not known */
	const struct kept_stack *stack; /* the author's, or NULL */
	struct note note; /* the phrase goes on from "was killed" */
};

enum sleep {
	SLEEP_UNTOLD, /* its beginning was not seen, or the trace has no wakeups to end it */
	SLEEP_ASLEEP,
	SLEEP_BLOCKED
};

/*
 * From leaving a CPU to getting one: a sleep, a wait for a CPU, or one and then the other. The task
 * was off the CPU for all of it, so none is broken: a gap leaves an unfinished one before it and a
 * headless one after it. It may be told as late as the task's next switch.
 */
struct absence {
	struct when when;
	struct actor *actor;
	struct who who; /* as it was then, like the next */
	bool selected;
	u8 sleep;
	u32 cpu; /* that it left, if that was seen */
	u64 runnable_since; /* from `start` to `end` */
	struct waker waker;
	const struct kept_stack *stack; /* or NULL, like the next */
	const struct kept_stack *waker_stack;
};

/* There is one for each name. It lasts as long as the model. */
struct syscall {
	const char *name;
	const struct file_call *on_files; /* or NULL */
	bool has_entry; /* the trace records its entries */
	bool is_nap;
	u8 intent;
	u8 role;
	u8 on_sockets;
};

/* What a call does with its file. */
enum file_use {
	USE_OTHER,
	USE_OPEN,
	USE_READ,
	USE_WRITE,
	USE_COPY,
	USE_SYNC
};

struct call {
	struct when when; /* `counts` covers the selection of tasks too, since exec renames one */
	struct actor *actor;
	const struct syscall *syscall;
	const struct kept_event *entry; /* or NULL: see model_keep_beginnings() */
	s64 result; /* of one that is whole or headless */
	bool is_echo; /* headless, and told before: as a broken call, or as the parent's fork */

	/* After files_follow(). */
	struct file *file; /* or NULL; see file_hold() */
	struct file *copied_to;
	enum file_use use;
};

static inline bool call_failed(s64 result)
{
	return result < 0 && result >= -4095;
}

/* From a mark that begins to the one that ends it. An end alone may have an empty text. */
struct mark {
	struct when when;
	struct actor *actor; /* that began it, or NULL */
	const char *text;
	size_t length;
	const struct kept_event *begin; /* or NULL: see model_keep_beginnings() */
	u32 tag; /* 0 unless it was set as it began */
	bool nests; /* among those of its thread, as the library's and atrace's do */
	bool is_logged; /* it is the library's, and these nest apart from atrace's */
	u32 depth; /* how many such are open around it */
};

/* A CPU was online and awake, and kept the speed that `cpu` still states. */
struct pace {
	struct when when;
	struct cpu *cpu;
	u32 next_khz; /* the step that follows */
};

/* The kernel's thermal governor holds a CPU down. It lasts as long as the model. */
struct heat_cap {
	const char *zone; /* or NULL */
	s32 millidegrees; /* of that, at most, as such a cap began */
	struct who heater; /* that had used the CPUs most before then, or nobody */
	u8 heater_percent; /* of all such use */
};

enum stop_kind {
	STOP_PAUSE,
	STOP_SUSPEND,
	STOP_OFFLINE
};

/* Told twice: as it begins, and as it ends. */
struct stop {
	enum stop_kind kind;
	bool ends;
	u32 cpu; /* that is offline */
	u64 time;
	u64 since; /* when it began */
	u64 slept_ns; /* in a suspend that ends */
};

/* What a CPU does after this time is not known, until its next event. */
struct blind_spot {
	struct cpu *cpu;
	u64 time;
};

#endif
