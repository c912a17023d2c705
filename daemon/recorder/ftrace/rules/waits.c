// SPDX-License-Identifier: MIT
#include "daemon/recorder/ftrace/rules/waits.h"

#include "consumer/format/kernel/format_file.h"
#include "consumer/format/kernel/task_state.h"
#include "daemon/recorder/ftrace/rules/sleepers.h"

/* Enough for the innermost frames, which tell what a task waits for. Every switch pays for it. */
#define STACK_SIZE (8 << 10)
#define SWEPT_AT_ONCE 128
#define STATE_BLOCKED 0x02
#define STATE_ASLEEP 0xff
#define IN_INTERRUPT 0x58 /* among a record's flags: a hard or soft one, or an NMI */

enum phase {
	PHASE_UNKNOWN, /* it has not been seen to come or go */
	PHASE_RUNNING,
	PHASE_ASLEEP,
	PHASE_FOR_CPU,
	PHASE_PROVED /* woken from a sleep that was long enough */
};

struct wait {
	u64 since;
	struct stacks *stacks; /* as it left its CPU; or NULL */
	u32 cpu;
	u8 phase;
	bool is_blocked;
	bool owes_waker;
};

struct waits {
	struct ruler *ruler;
	struct waits_request request;
	u32 waiter_id;
	struct tap *tap;
	u16 switch_type;
	u16 woken_at; /* the offset of its tid in a record of sched_waking */
	struct map tasks; /* a struct wait for each tid */
};

static int tap_wakers(struct waits *waits)
{
	const struct instance *instance = &waits->ruler->ftrace->instance;
	CLEANUP(tep_free) struct tep_handle *tep = tep_alloc();
	const struct tep_format_field *woken;
	struct tep_event *event;
	int ret = tep ? instance_event_fields(instance, "sched:sched_waking", tep, &event) :
			-ENOMEM;

	if (ret)
		return ret;
	woken = tep_find_field(event, "pid");
	if (!woken)
		return -EOPNOTSUPP;
	waits->woken_at = woken->offset;
	return tap_add(waits->tap, event->id, NOT_A_RECORDER("comm"));
}

static int start_tap(struct waits *waits)
{
	int type = instance_event_type(&waits->ruler->ftrace->instance, "sched:sched_switch");
	int ret = 0;

	if (type < 0)
		return type;
	waits->switch_type = type;
	/* On all CPUs: a task that leaves one that is not traced has a new stack. */
	waits->tap = ruler_new_tap(waits->ruler, PERF_TRACEPOINT, STACK_SIZE, NULL);
	if (!waits->tap)
		return -ENOMEM;
	if (waits->waiter_id)
		ret = tap_add(waits->tap, type, "prev_pid != 0 && " NOT_A_RECORDER("prev_comm"));
	if (!ret && waits->request.waker_id)
		ret = tap_wakers(waits);
	return ret;
}

int waits_new(struct ruler *ruler, u32 waiter_id, const struct waits_request *request,
	      struct waits **made)
{
	struct waits *waits;
	int ret;

	if (!ruler->switch_id)
		return -EOPNOTSUPP;
	if (request->waker_id >= RUBATO_RULE_IDS)
		return -EINVAL;
	waits = malloc(sizeof(*waits));
	if (!waits)
		return -ENOMEM;
	*waits = (struct waits){ ruler, *request, waiter_id,
				 .tasks.value_size = sizeof(struct wait) };
	ret = start_tap(waits);
	if (ret)
		waits_free(waits);
	else
		*made = waits;
	return ret;
}

void waits_forget(struct waits *waits)
{
	struct wait *wait;

	if (!waits)
		return;
	map_for_each(wait, &waits->tasks)
		stacks_free(&waits->ruler->maker, wait->stacks);
	map_release(&waits->tasks);
}

void waits_free(struct waits *waits)
{
	waits_forget(waits);
	tap_free(waits_tap(waits));
	free(waits);
}

struct tap *waits_tap(const struct waits *waits)
{
	return waits ? waits->tap : NULL;
}

/* NULL for the idle task, and if memory is short. */
static struct wait *wait_of(struct waits *waits, s32 tid)
{
	return tid > 0 ? map_value(map_add(&waits->tasks, MAP_KEY(tid))) : NULL;
}

static void set_running(struct waits *waits, struct wait *wait)
{
	stacks_free(&waits->ruler->maker, wait->stacks);
	*wait = (struct wait){ .phase = PHASE_RUNNING };
}

/* A recorder wakes to unwind a stack, which must not give it another. */
static bool concerns(struct waits *waits, const struct packed_task *task)
{
	return task->record.pid != waits->ruler->ftrace->owner &&
	       strncmp(task->record.comm, RECORDER_THREADS, strlen(RECORDER_THREADS)) != 0 &&
	       selected_has(&waits->ruler->tasks, task);
}

static bool has_lasted(const struct waits *waits, const struct wait *wait, u64 time)
{
	return (s64)(time - wait->since) >= (s64)waits->request.long_ns;
}

static bool sleep_is_long(const struct waits *waits, const struct wait *wait, u64 time)
{
	u32 kinds = RUBATO_WAITS_OFFCPU | (wait->is_blocked ? RUBATO_WAITS_BLOCKED : 0);

	return waits->request.kinds & kinds && has_lasted(waits, wait, time);
}

static bool stretch_is_long(const struct waits *waits, const struct wait *wait, u64 time)
{
	if (wait->phase == PHASE_ASLEEP)
		return sleep_is_long(waits, wait, time);
	if (wait->phase != PHASE_FOR_CPU)
		return wait->phase == PHASE_PROVED;
	return waits->request.kinds & (RUBATO_WAITS_OFFCPU | RUBATO_WAITS_RUNNABLE) &&
	       has_lasted(waits, wait, time);
}

static void write_waiter(struct waits *waits, u32 cpu, u64 time, const struct packed_task *task,
			 struct stacks *stacks, bool waiting)
{
	const struct rubato_wait_stack payload = { task->record.tid, waiting };
	const struct packed_event event = {
		time, task, task, .id = waits->waiter_id, sizeof(payload), &payload
	};

	if (event.id && concerns(waits, task))
		ruler_offer(waits->ruler, cpu, &event, stacks);
}

static void leave(struct waits *waits, u32 cpu, u64 time, const struct rubato_sched_switch *change)
{
	struct wait *wait = wait_of(waits, change->prev_pid);

	if (!wait)
		return;
	if (change->prev_state & TASK_STATE_GONE) {
		stacks_free(&waits->ruler->maker, wait->stacks);
		map_remove(&waits->tasks, map_entry_of(wait));
		return;
	}
	wait->since = time;
	wait->cpu = cpu;
	wait->phase = change->prev_state & STATE_ASLEEP ? PHASE_ASLEEP : PHASE_FOR_CPU;
	wait->is_blocked = change->prev_state & STATE_BLOCKED;
	wait->owes_waker = false;
}

void waits_see_switch(struct waits *waits, u32 cpu, const struct packed_event *event)
{
	const struct rubato_sched_switch *change = event->payload;
	struct wait *wait;

	leave(waits, cpu, event->time, change);
	wait = wait_of(waits, change->next_pid);
	if (!wait)
		return;
	if (event->other && stretch_is_long(waits, wait, event->time))
		write_waiter(waits, cpu, event->time, event->other, wait->stacks, false);
	set_running(waits, wait);
}

/* Both ftrace and perf tell of it, in either order. */
static void wake(struct waits *waits, struct wait *wait, u64 time)
{
	if (wait->phase != PHASE_ASLEEP && wait->phase != PHASE_UNKNOWN)
		return;
	if (sleep_is_long(waits, wait, time)) {
		wait->owes_waker = true;
		/* Without its beginning, the wait has no stack of its own. */
		wait->phase = wait->phase == PHASE_ASLEEP ? PHASE_PROVED : PHASE_RUNNING;
	} else if (wait->phase == PHASE_ASLEEP) {
		wait->phase = PHASE_FOR_CPU;
		/* The wait for a CPU is timed by itself. */
		if (!(waits->request.kinds & RUBATO_WAITS_OFFCPU))
			wait->since = time;
	}
}

void waits_see_waking(struct waits *waits, const struct packed_event *event)
{
	struct wait *wait = wait_of(waits, ((const struct rubato_sched_wake *)event->payload)->pid);

	if (wait)
		wake(waits, wait, event->time);
}

void waits_see_birth(struct waits *waits, s32 tid)
{
	struct wait *wait = wait_of(waits, tid);

	if (wait)
		set_running(waits, wait);
}

static void write_waker(struct waits *waits, const struct sample *sample, s32 woken)
{
	const struct rubato_waker_stack payload = { woken };
	const struct kernel_common *common = (const void *)sample->record;
	struct ruler *ruler = waits->ruler;
	const struct packed_event event = {
		sample->time,
		ftrace_task(ruler->ftrace, sample->cpu, sample->tid, sample->time),
		ftrace_task(ruler->ftrace, sample->cpu, woken, sample->time),
		.id = waits->request.waker_id,
		sizeof(payload),
		&payload,
	};
	struct stacks *stacks;

	if (!concerns(waits, event.other))
		return;
	/* The program that an interrupt came upon has no part in this. */
	stacks = stacks_new(&ruler->maker, sample, !(common->flags & IN_INTERRUPT));
	ruler_offer(ruler, sample->cpu, &event, stacks);
	stacks_free(&ruler->maker, stacks);
}

static void take_waker(struct waits *waits, const struct sample *sample)
{
	s32 woken = page_u32(sample->record + waits->woken_at, false);
	struct wait *wait = wait_of(waits, woken);

	if (!wait)
		return;
	wake(waits, wait, sample->time);
	if (wait->owes_waker && ftrace_packer(waits->ruler->ftrace, sample->cpu))
		write_waker(waits, sample, woken);
	wait->owes_waker = false;
}

static void take_leaver(struct waits *waits, const struct sample *sample)
{
	struct ruler *ruler = waits->ruler;
	struct wait *wait;

	if (sample->tid <= 0 ||
	    !concerns(waits, ftrace_task(ruler->ftrace, sample->cpu, sample->tid, sample->time)))
		return;
	/* Its last switch may have come first. */
	if (roster_find(ruler->ftrace->roster, sample->tid)->ended &&
	    !map_find(&waits->tasks, MAP_KEY(sample->tid)))
		return;
	wait = wait_of(waits, sample->tid);
	if (!wait)
		return;
	stacks_free(&ruler->maker, wait->stacks);
	wait->stacks = stacks_new(&ruler->maker, sample, true);
	if (!ftrace_packer(ruler->ftrace, sample->cpu))
		*wait = (struct wait){ sample->time, wait->stacks, sample->cpu, PHASE_ASLEEP };
}

void waits_reach(struct waits *waits, u64 time)
{
	const struct sample *sample;

	while ((sample = tap_next(waits->tap, time))) {
		if (sample->lost)
			continue;
		if (sample_type(sample) == waits->switch_type)
			take_leaver(waits, sample);
		else
			take_waker(waits, sample);
	}
}

/* Tasks that still wait */

static const struct wait *find_known(const struct waits *waits, s32 tid)
{
	const struct wait *wait = map_value(map_find(&waits->tasks, MAP_KEY(tid)));

	return wait && wait->phase != PHASE_UNKNOWN ? wait : NULL;
}

/* Hundreds of the kernel's threads are merely waiting for work. */
static bool awaits_work(const struct wait *wait)
{
	return wait->phase == PHASE_ASLEEP && !wait->is_blocked && wait->stacks &&
	       !wait->stacks->user->count;
}

/* `sleeper` is what /proc has told of a task that was not known then, or NULL. */
static void sweep_task(struct waits *waits, s32 tid, const struct sleeper *sleeper, u32 *room)
{
	struct ruler *ruler = waits->ruler;
	const struct wait *known = find_known(waits, tid);
	u64 time = ruler->ftrace->reach;
	struct stacks *read = NULL;
	struct wait wait = { 0 };
	struct packer *packer;

	if (known) {
		wait = *known;
	} else if (sleeper) {
		read = stacks_new(&ruler->maker, &sleeper->sample, true);
		wait = (struct wait){ 0, read, sleeper->sample.cpu, PHASE_ASLEEP,
				      sleeper->is_blocked };
	}
	packer = ftrace_packer(ruler->ftrace, wait.cpu);
	if (packer && wait.stacks && !awaits_work(&wait) && stretch_is_long(waits, &wait, time)) {
		u32 head = packer->ring.state.head;

		write_waiter(waits, wait.cpu, time, ftrace_task(ruler->ftrace, wait.cpu, tid, time),
			     wait.stacks, true);
		*room -= MIN(*room, packer->ring.state.head - head);
	}
	stacks_free(&ruler->maker, read);
}

static bool needs_reading(struct waits *waits, s32 tid)
{
	struct ftrace *ftrace = waits->ruler->ftrace;
	FTRACE_LOCKED(ftrace);

	return !find_known(waits, tid) &&
	       concerns(waits, ftrace_task(ftrace, 0, tid, ftrace->reach));
}

/* A task that has run since it was read is known after the round. */
static int sweep_batch(struct waits *waits, const struct thread_id *threads,
		       struct sleeper *const *sleepers, int count, struct rubato_sweep_waits *sweep)
{
	struct ftrace *ftrace = waits->ruler->ftrace;
	FTRACE_LOCKED(ftrace);

	if (ftrace->state != RUBATO_STATE_RUNNING)
		return -EBUSY;
	ftrace_round(ftrace);
	for (int i = 0; i < count && sweep->room; i++) {
		sweep_task(waits, threads[i].tid, sleepers[i], &sweep->room);
		sweep->next = threads[i].tid + 1;
	}
	return 0;
}

static int read_and_sweep(struct waits *waits, const struct thread_id *threads, int count,
			  struct rubato_sweep_waits *sweep)
{
	struct sleeper *sleepers[SWEPT_AT_ONCE] = { NULL };
	int ret;

	for (int i = 0; i < count; i++)
		if (needs_reading(waits, threads[i].tid))
			sleepers[i] = sleeper_read(threads[i], waits->ruler->ftrace->kallsyms);
	ret = sweep_batch(waits, threads, sleepers, count, sweep);
	for (int i = 0; i < count; i++)
		free(sleepers[i]);
	return ret;
}

int waits_sweep_tasks(struct waits *waits, struct rubato_sweep_waits *sweep)
{
	CLEANUP(free) struct thread_id *threads = NULL;
	int ret = waits->waiter_id ? sweep_batch(waits, NULL, NULL, 0, sweep) : -ENOENT;
	int count = ret ? ret : sleepers_list(sweep->next, &threads);

	if (count < 0)
		return count;
	for (int at = 0; !ret && at < count && sweep->room; at += SWEPT_AT_ONCE)
		ret = read_and_sweep(waits, threads + at, MIN(count - at, SWEPT_AT_ONCE), sweep);
	if (!ret && sweep->room)
		sweep->next = 0;
	return ret;
}
