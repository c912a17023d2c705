// SPDX-License-Identifier: GPL-2.0-only
/*
 * Takes a task's stacks as it comes back from a long wait, and those of its waker.
 *
 * At the switch to the task its kernel stack still stands as it waited, so that is walked at once.
 * Its memory is not the CPU's yet, so the user stack has to wait for an interrupt that the CPU
 * sends itself. That arrives when the scheduler lets interrupts in again, in the task's context,
 * and writes the event.
 *
 * A CPU's `comeback` carries the first half over to the second. Both run on that CPU with
 * interrupts off, also under PREEMPT_RT, so it needs no lock. The interrupt may be late: then the
 * user stack is left out if the task has moved on in its program, and the event is counted as lost
 * if the task has left the CPU.
 */
#include <linux/sched/task_stack.h>
#include <linux/slab.h>
#include <trace/events/sched.h>

#include "common/payload.h"
#include "kmod/core/defer.h"
#include "kmod/core/part.h"
#include "kmod/core/tracepoint.h"
#include "kmod/rules/kernel_stack.h"
#include "kmod/rules/rule.h"
#include "kmod/rules/stack.h"
#include "kmod/rules/waits.h"

struct rubato_comeback {
	struct irq_work work;
	struct rubato_waits *waits;
	const struct task_struct *task; /* only to compare with */
	unsigned long user_ip;
	unsigned long user_sp;
	struct rubato_kernel_walk kernel;
};

static bool owns_a_trace(const struct task_struct *task)
{
	const struct rubato_trace *trace;

	rubato_for_each_trace(trace)
		if (READ_ONCE(trace->owner) == task->tgid)
			return true;
	return false;
}

bool rubato_waits_concern(struct rubato_trace *trace, const struct task_struct *task)
{
	/* A new task has no stack yet. */
	if (!task->nvcsw && !task->nivcsw)
		return false;
	/* A recorder wakes to unwind a stack, which must not give it another. */
	return !owns_a_trace(task) && rubato_task_selected(trace, task);
}

/* The waiter */

static bool has_moved_on(const struct rubato_comeback *comeback)
{
	struct pt_regs *regs = task_pt_regs(current);

	return instruction_pointer(regs) != comeback->user_ip ||
	       user_stack_pointer(regs) != comeback->user_sp;
}

static void write_waiter(struct irq_work *work)
{
	const struct rubato_comeback *comeback = container_of(work, struct rubato_comeback, work);
	const struct rubato_frames *kernel = &comeback->kernel.frames;
	const struct rubato_wait_stack payload = { .pid = current->pid };
	struct rubato_event event = comeback->waits->waiter;
	struct rubato_cpu_ring *ring = __this_cpu_read(event.trace->cpus->active);
	const struct rubato_record records[] = {
		{ event.id, sizeof(payload), &payload },
		{ RUBATO_ID_KERNEL_STACK, rubato_frames_size(kernel), kernel },
	};

	if (!ring)
		return;
	if (comeback->task != current) {
		rubato_ring_drop(&ring->ring, 1);
		return;
	}
	event.stacks &= has_moved_on(comeback) ? 0 : RUBATO_RULE_USER_STACK;
	rubato_event_submit_about(&event, records, kernel->count ? 2 : 1, current);
}

static noinline void welcome_back(struct rubato_waits *waits, struct task_struct *task)
{
	struct rubato_comeback *comeback = this_cpu_ptr(waits->comebacks);
	struct rubato_trace *trace = waits->trace;
	struct rubato_cpu_ring *ring = __this_cpu_read(trace->cpus->active);
	struct pt_regs *regs = task_pt_regs(task);

	if (!ring || !waits->waiter.id || !rubato_waits_concern(trace, task))
		return;
	/* The last one's interrupt has yet to come, and will serve this one. */
	if (irq_work_is_pending(&comeback->work))
		rubato_ring_drop(&ring->ring, 1);
	comeback->task = task;
	comeback->user_ip = instruction_pointer(regs);
	comeback->user_sp = user_stack_pointer(regs);
	if (waits->waiter.stacks & RUBATO_RULE_KERNEL_STACK)
		rubato_kernel_walk_next(trace->stacks->frame_sizes, task, &comeback->kernel);
	rubato_defer(&comeback->work);
}

/* Both tracepoints come with a lock of the scheduler's held, and so with interrupts off. */
static void on_switch(void *data, bool preempted, struct task_struct *prev,
		      struct task_struct *next, unsigned int prev_state)
{
	struct rubato_waits *waits = data;
	struct rubato_wait_table *table = &waits->table;
	u32 phase = prev_state && !preempted ? RUBATO_WAIT_ASLEEP : RUBATO_WAIT_FOR_CPU;
	u64 now = rubato_wait_clock(table);
	bool is_long = next->pid &&
		       rubato_stretch_is_long(table, rubato_wait_of(table, next), next, now);

	if (prev->pid)
		rubato_wait_set(rubato_wait_of(table, prev), prev, phase, now);
	if (unlikely(is_long))
		welcome_back(waits, next);
}

/* The waker */

static noinline void write_waker(struct rubato_waits *waits, struct task_struct *task)
{
	const struct rubato_waker_stack payload = { .pid = task->pid };
	const struct rubato_record record = { waits->waker.id, sizeof(payload), &payload };
	struct rubato_event event = waits->waker;

	if (!event.id || !rubato_waits_concern(waits->trace, task))
		return;
	/* The program that an interrupt came upon has no part in this. */
	if (!in_task())
		event.stacks &= RUBATO_RULE_KERNEL_STACK;
	rubato_event_submit_about(&event, &record, 1, task);
}

static void on_waking(void *data, struct task_struct *task)
{
	struct rubato_waits *waits = data;
	struct rubato_wait_table *table = &waits->table;
	struct rubato_wait *wait = rubato_wait_of(table, task);
	u64 now;

	/* Once it is off the CPU, its entry can be seen. */
	if (rubato_task_is_on_cpu(task))
		return;
	if (rubato_wait_is_of(wait, task) && READ_ONCE(wait->phase) != RUBATO_WAIT_ASLEEP)
		return;
	now = rubato_wait_clock(table);
	if (unlikely(rubato_sleep_is_long(table, wait, task, now))) {
		rubato_wait_set(wait, task, RUBATO_WAIT_PROVED, now);
		write_waker(waits, task);
	} else if (!(table->kinds & RUBATO_WAITS_OFFCPU)) {
		/* The wait for a CPU is timed by itself. */
		rubato_wait_set(wait, task, RUBATO_WAIT_FOR_CPU, now);
	}
}

/* Setting up */

static const struct rubato_probe probes[] = {
	RUBATO_PROBE(sched_switch, on_switch),
	RUBATO_PROBE(sched_waking, on_waking),
	{},
};

static int init_event(struct rubato_event *event, struct rubato_trace *trace, u32 id)
{
	if (!id)
		return 0;
	if (id < RUBATO_ID_FIRST_FREE || id >= RUBATO_ID_WIDE)
		return -EINVAL;
	rubato_event_init(event, trace, id);
	return event->stacks ? 0 : -EINVAL;
}

static void init_table(struct rubato_wait_table *table, const struct rubato_trace *trace,
		       const struct rubato_enable_waits *request)
{
	u32 khz = div_u64(trace->description.counter.max_hz, MSEC_PER_SEC);

	table->kinds = request->request.flags;
	table->steady = trace->time.steady && khz >= MSEC_PER_SEC;
	table->limit = request->long_ns;
	if (table->steady)
		table->limit = mul_u64_u32_div(request->long_ns, khz, NSEC_PER_MSEC);
}

static int init_comebacks(struct rubato_waits *waits)
{
	unsigned int cpu;

	waits->comebacks = alloc_percpu(struct rubato_comeback);
	if (!waits->comebacks)
		return -ENOMEM;
	for_each_possible_cpu(cpu) {
		struct rubato_comeback *comeback = per_cpu_ptr(waits->comebacks, cpu);

		comeback->work = IRQ_WORK_INIT_HARD(write_waiter);
		comeback->waits = waits;
	}
	return 0;
}

int rubato_waits_enable(struct rubato_trace *trace, const struct rubato_enable_waits *request)
{
	struct rubato_waits *waits;
	int error;

	if (!request->request.flags || request->long_ns > RUBATO_LONG_WAIT_MAX ||
	    request->waiter_id == request->waker_id)
		return -EINVAL;
	if (trace->description.state != RUBATO_STATE_NEW)
		return -EBUSY;
	if (trace->waits)
		return -EEXIST;
	if (request->waiter_id && !rubato_defer_is_prompt())
		return -EOPNOTSUPP;

	waits = kvzalloc(sizeof(*waits), GFP_KERNEL);
	if (!waits)
		return -ENOMEM;
	waits->trace = trace;
	init_table(&waits->table, trace, request);
	error = init_event(&waits->waiter, trace, request->waiter_id);
	if (!error)
		error = init_event(&waits->waker, trace, request->waker_id);
	if (!error)
		error = init_comebacks(waits);
	if (!error)
		error = rubato_probe_attach_all(probes, waits);
	if (error) {
		free_percpu(waits->comebacks);
		kvfree(waits);
		return error;
	}
	waits->attached = true;
	/* Pairs with rubato_waits_resumed(). */
	smp_store_release(&trace->waits, waits);
	return 0;
}

bool rubato_waits_use_id(const struct rubato_trace *trace, u32 id)
{
	return trace->waits && (id == trace->waits->waiter.id || id == trace->waits->waker.id);
}

/* The counter may have stood still or started again. Whatever lasted through a sleep was long. */
void rubato_waits_resumed(struct rubato_trace *trace)
{
	/* Pairs with rubato_waits_enable(). */
	struct rubato_waits *waits = smp_load_acquire(&trace->waits);

	for (int i = 0; waits && i < RUBATO_WAIT_ENTRIES; i++)
		WRITE_ONCE(waits->table.entries[i].tid, 0);
}

void rubato_waits_stop(struct rubato_trace *trace)
{
	struct rubato_waits *waits = trace->waits;

	if (!waits || !waits->attached)
		return;
	rubato_probe_detach_all(probes, waits);
	waits->attached = false;
}

void rubato_waits_free(struct rubato_trace *trace)
{
	struct rubato_waits *waits = trace->waits;
	unsigned int cpu;

	if (!waits)
		return;
	for_each_possible_cpu(cpu)
		irq_work_sync(&per_cpu_ptr(waits->comebacks, cpu)->work);
	free_percpu(waits->comebacks);
	kvfree(waits);
}
