// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each CPU has a queue of bytes with one writer and one reader. It is apart from the rings, since
 * all that is in a ring may be stored, and since a copy's size is known only once it is made.
 *
 * `head` and `tail` count bytes, and wrap. A copy starts at its position modulo the queue's size,
 * and may run on past the end, where there is room for the largest. So it is always in one piece.
 * A writer that interrupts another makes no copy.
 */
#include <linux/anon_inodes.h>
#include <linux/cpu.h>
#include <linux/file.h>
#include <linux/poll.h>
#include <linux/slab.h>

#include "kmod/core/defer.h"
#include "kmod/rules/stack_bytes.h"
#include "kmod/rules/stack_copies.h"

#define PRESSING_SHARE 8

struct queue {
	struct rubato_pages pages;
	u8 *bytes; /* NULL until it has its pages */
	u32 head;
	u32 tail;
	u32 ticket;
	bool busy;
};

/* Those who wait for one condition. */
struct sleepers {
	wait_queue_head_t queue;
	struct irq_work work;
	int armed; /* nobody has set out to wake them since the last poll */
};

struct rubato_copies {
	struct queue __percpu *queues;
	u32 size;
	struct sleepers for_any;
	struct sleepers for_pressing;
	struct mutex reading;
	unsigned int next_cpu; /* to read from */
};

static struct rubato_copies *copies_of(const struct rubato_stacks *stacks)
{
	/* Pairs with rubato_copies_open(). */
	return stacks ? smp_load_acquire(&stacks->copies) : NULL;
}

static struct rubato_copies *copies_of_trace(const struct rubato_trace *trace)
{
	/* Pairs with rubato_stacks_prepare(). */
	return copies_of(smp_load_acquire(&trace->stacks));
}

/* Writing */

static void wake(struct irq_work *work)
{
	wake_up_interruptible(&container_of(work, struct sleepers, work)->queue);
}

/*
 * Once for each poll. The interrupt that wakes a sleeper can itself have an event with a stack,
 * while the sleeper is still on its queue, and would then be raised for ever.
 */
static void rouse(struct sleepers *sleepers)
{
	/* Pairs with the barrier in copies_poll(). */
	if (wq_has_sleeper(&sleepers->queue) && xchg(&sleepers->armed, false))
		rubato_defer(&sleepers->work);
}

static u32 held(const struct queue *queue)
{
	/* The reader is done with what lies before the tail. Pairs with read_queue(). */
	return READ_ONCE(queue->head) - smp_load_acquire(&queue->tail);
}

static bool is_pressing(const struct rubato_copies *copies, const struct queue *queue)
{
	return held(queue) >= copies->size / PRESSING_SHARE;
}

static u32 append(struct rubato_copies *copies, struct queue *queue, const struct rubato_user *user,
		  pid_t local_pid)
{
	/* Pairs with add_queue(). */
	u8 *bytes = smp_load_acquire(&queue->bytes);
	struct rubato_stack_copy *copy;

	if (!bytes || copies->size - held(queue) < RUBATO_COPY_MAX)
		return 0;
	if (!++queue->ticket)
		queue->ticket = 1;
	copy = (void *)(bytes + (queue->head & (copies->size - 1)));
	*copy = (struct rubato_stack_copy){
		.cpu = smp_processor_id(),
		.ticket = queue->ticket,
		.pid = user->task->tgid,
		.local_pid = local_pid,
		.time = ktime_get_boot_fast_ns(),
	};
	rubato_stack_bytes_copy(user, copy);
	/* Pairs with read_queue(). */
	smp_store_release(&queue->head, queue->head + copy->size);
	return queue->ticket;
}

u32 rubato_copies_add(struct rubato_trace *trace, const struct rubato_user *user, pid_t local_pid)
{
	struct rubato_copies *copies = copies_of(trace->stacks);
	struct queue *queue;
	u32 ticket;

	if (!copies || !user->machine)
		return 0;
	queue = this_cpu_ptr(copies->queues);
	/* An interrupt between these two is over before we go on. */
	if (READ_ONCE(queue->busy))
		return 0;
	WRITE_ONCE(queue->busy, true);
	barrier();
	ticket = append(copies, queue, user, local_pid);
	barrier();
	WRITE_ONCE(queue->busy, false);

	if (user->task->tgid != READ_ONCE(trace->owner))
		rouse(&copies->for_any);
	if (is_pressing(copies, queue)) {
		rouse(&copies->for_any);
		rouse(&copies->for_pressing);
	}
	return ticket;
}

bool rubato_copies_are_crowded(const struct rubato_stacks *stacks)
{
	const struct rubato_copies *copies = copies_of(stacks);

	return copies && held(this_cpu_ptr(copies->queues)) > (copies->size - RUBATO_COPY_MAX) / 2;
}

void rubato_copies_catch_up(struct rubato_trace *trace)
{
	struct rubato_copies *copies = copies_of_trace(trace);

	/* The work that disarmed them may have been dropped. */
	if (copies && wq_has_sleeper(&copies->for_any.queue))
		rubato_defer(&copies->for_any.work);
}

/* Reading */

/* Returns how many bytes it took. */
static ssize_t read_queue(const struct rubato_copies *copies, struct queue *queue, char __user *to,
			  size_t room)
{
	/* Pairs with append(). */
	u32 head = smp_load_acquire(&queue->head), tail = queue->tail;
	u32 start = tail & (copies->size - 1), size = 0;

	while (tail + size != head && start + size < copies->size) {
		const struct rubato_stack_copy *copy = (void *)(queue->bytes + start + size);

		if (copy->size > room - size)
			break;
		size += copy->size;
	}
	if (!size)
		return 0;
	if (copy_to_user(to, queue->bytes + start, size))
		return -EFAULT;
	/* Pairs with held(). */
	smp_store_release(&queue->tail, tail + size);
	return size;
}

/* From one queue. They take turns, so that a busy CPU starves no other. */
static ssize_t copies_read(struct file *file, char __user *to, size_t room, loff_t *unused)
{
	struct rubato_copies *copies = copies_of_trace(file->private_data);
	ssize_t size = 0;
	unsigned int cpu;

	if (room < RUBATO_COPY_MAX)
		return -EINVAL;
	if (mutex_lock_killable(&copies->reading))
		return -EINTR;
	for_each_cpu_wrap(cpu, cpu_possible_mask, copies->next_cpu)
	{
		size = read_queue(copies, per_cpu_ptr(copies->queues, cpu), to, room);
		if (size) {
			copies->next_cpu = (cpu + 1) % nr_cpu_ids;
			break;
		}
	}
	mutex_unlock(&copies->reading);
	return size;
}

static __poll_t copies_poll(struct file *file, poll_table *wait)
{
	struct rubato_copies *copies = copies_of_trace(file->private_data);
	bool any = poll_requested_events(wait) & EPOLLIN;
	struct sleepers *sleepers = any ? &copies->for_any : &copies->for_pressing;
	__poll_t events = 0;
	unsigned int cpu;

	poll_wait(file, &sleepers->queue, wait);
	WRITE_ONCE(sleepers->armed, true);
	/* We are on the queue, and armed, before we look. Pairs with rouse(). */
	smp_mb();
	for_each_possible_cpu(cpu) {
		const struct queue *queue = per_cpu_ptr(copies->queues, cpu);

		if (held(queue))
			events |= EPOLLIN;
		if (is_pressing(copies, queue))
			events |= EPOLLPRI;
	}
	return events;
}

/* No other descriptor can be bound to the trace while this one is held. */
static int copies_close(struct inode *inode, struct file *file)
{
	const struct rubato_trace *trace = file->private_data;

	fput(trace->file);
	return 0;
}

static const struct file_operations copies_operations = {
	.owner = THIS_MODULE,
	.read = copies_read,
	.poll = copies_poll,
	.release = copies_close,
};

/* Setting up */

/* With the hotplug lock held. */
static int add_queue(struct rubato_trace *trace, struct rubato_copies *copies, unsigned int cpu)
{
	struct queue *queue = per_cpu_ptr(copies->queues, cpu);
	int error;

	if (queue->bytes || !rubato_trace_ring(trace, cpu, RUBATO_CHANNEL_EVENTS))
		return 0;
	error = rubato_pages_alloc(&queue->pages, copies->size + RUBATO_COPY_MAX, cpu_to_node(cpu));
	if (error)
		return error;
	/* Pairs with append(). */
	smp_store_release(&queue->bytes, queue->pages.address);
	return 0;
}

/* If memory is short, that CPU's stacks say that they were not unwound. */
void rubato_copies_cpu_returned(struct rubato_trace *trace, unsigned int cpu)
{
	struct rubato_copies *copies = copies_of_trace(trace);

	if (copies)
		add_queue(trace, copies, cpu);
}

static void init_sleepers(struct sleepers *sleepers)
{
	init_waitqueue_head(&sleepers->queue);
	init_irq_work(&sleepers->work, wake);
}

static int start_copying(struct rubato_trace *trace, u32 queue_size)
{
	struct rubato_copies *copies = kzalloc(sizeof(*copies), GFP_KERNEL);
	unsigned int cpu;
	int error = 0;

	if (!copies)
		return -ENOMEM;
	copies->queues = alloc_percpu(struct queue);
	if (!copies->queues) {
		kfree(copies);
		return -ENOMEM;
	}
	copies->size = queue_size;
	init_sleepers(&copies->for_any);
	init_sleepers(&copies->for_pressing);
	mutex_init(&copies->reading);

	cpus_read_lock();
	for_each_possible_cpu(cpu)
		if (!error)
			error = add_queue(trace, copies, cpu);
	if (!error)
		/* Pairs with copies_of(). */
		smp_store_release(&trace->stacks->copies, copies);
	cpus_read_unlock();
	if (error)
		rubato_copies_free(copies);
	return error;
}

int rubato_copies_open(struct rubato_trace *trace, u32 queue_size)
{
	int result = 0;

	if (!trace->stacks || !trace->stacks->namespace || !is_power_of_2(queue_size) ||
	    queue_size < RUBATO_QUEUE_MIN || queue_size > RUBATO_QUEUE_MAX)
		return -EINVAL;
	if (!trace->stacks->copies)
		result = start_copying(trace, queue_size);
	if (result)
		return result;
	get_file(trace->file);
	result = anon_inode_getfd("[rubato-stacks]", &copies_operations, trace,
				  O_RDONLY | O_CLOEXEC);
	if (result < 0)
		fput(trace->file);
	return result;
}

void rubato_copies_free(struct rubato_copies *copies)
{
	unsigned int cpu;

	if (!copies)
		return;
	irq_work_sync(&copies->for_any.work);
	irq_work_sync(&copies->for_pressing.work);
	for_each_possible_cpu(cpu)
		rubato_pages_free(&per_cpu_ptr(copies->queues, cpu)->pages);
	free_percpu(copies->queues);
	kfree(copies);
}
