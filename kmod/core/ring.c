// SPDX-License-Identifier: GPL-2.0-only
/* One CPU's ring: its memory, waking its reader and reaching it from afar. */
#include <linux/cpu.h>
#include <linux/io.h>
#include <linux/kmemleak.h>
#include <linux/mm.h>
#include <linux/poll.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "kmod/core/defer.h"
#include "kmod/core/reserved.h"
#include "kmod/core/ring.h"

#include "common/ring.c"
#include "common/ring_read.c"

bool rubato_cpu_ring_ready(struct rubato_cpu_ring *ring)
{
	struct rubato_ring_view view;

	rubato_ring_view(&ring->ring, &view);
	return !ring->ring.state.overwrites && view.sealed >= READ_ONCE(ring->wake_at);
}

static void wake_reader(struct irq_work *work)
{
	struct rubato_cpu_ring *ring = container_of(work, struct rubato_cpu_ring, wake);

	/* The barrier in wq_has_sleeper() pairs with the one in ring_poll(). */
	if (wq_has_sleeper(&ring->readers) && rubato_cpu_ring_ready(ring))
		wake_up_interruptible_poll(&ring->readers, EPOLLIN | EPOLLRDNORM);
}

void rubato_cpu_ring_wake(struct rubato_cpu_ring *ring)
{
	/* A writer may hold the scheduler's locks. */
	if (!ring->ring.state.overwrites)
		rubato_defer(&ring->wake);
}

void rubato_host_sealed(struct rubato_ring *ring)
{
	struct rubato_cpu_ring *host = to_cpu_ring(ring);

	if (rubato_is_reserved(host->kept))
		rubato_checkpoint(host->kept);
	rubato_cpu_ring_wake(host);
}

static bool is_traced(const struct rubato_cpu_ring *ring)
{
	return rubato_trace_ring(ring->trace, ring->cpu, RUBATO_CHANNEL_EVENTS);
}

void rubato_cpu_ring_take_turn(struct rubato_cpu_ring *ring, void (*function)(void *argument),
			       void *argument)
{
	unsigned long flags;

	if (is_traced(ring)) {
		function(argument);
		return;
	}
	raw_spin_lock_irqsave(&ring->untraced, flags);
	function(argument);
	rubato_anchor_part(ring);
	raw_spin_unlock_irqrestore(&ring->untraced, flags);
}

#define RING_ORDER get_order(sizeof(struct rubato_cpu_ring))

static void free_ring(struct rubato_cpu_ring *ring)
{
	if (ring->kept)
		return;
	rubato_pages_free(&ring->pages);
	kmemleak_free(ring);
	free_pages((unsigned long)ring, RING_ORDER);
}

/*
 * A crash dump needs the ring's state. A makedumpfile that is older than the kernel can take a
 * slab for a program's data and leave it out, so the ring has plain pages of its own.
 */
static struct rubato_cpu_ring *alloc_ring(size_t size, int node)
{
	struct page *page = alloc_pages_node(node, GFP_KERNEL | __GFP_ZERO, RING_ORDER);
	struct rubato_cpu_ring *ring;
	int error;

	if (!page)
		return ERR_PTR(-ENOMEM);
	ring = page_address(page);
	kmemleak_alloc(ring, sizeof(*ring), 1, GFP_KERNEL);
	ring->physical = page_to_phys(page);
	error = rubato_pages_alloc(&ring->pages, size, node);
	if (error) {
		free_ring(ring);
		return ERR_PTR(error);
	}
	ring->node = page_to_nid(ring->pages.pages[0]);
	return ring;
}

static struct rubato_cpu_ring *borrow_ring(struct rubato_trace *trace, unsigned int cpu,
					   enum rubato_channel channel)
{
	struct rubato_cpu_ring *ring = rubato_reserved_ring(trace, cpu, channel);

	if (!ring)
		return ERR_PTR(-ENOMEM);
	ring->node = cpu_to_mem(cpu);
	return ring;
}

struct rubato_cpu_ring *rubato_cpu_ring_create(struct rubato_trace *trace, unsigned int cpu,
					       enum rubato_channel channel)
{
	const struct rubato_geometry *geometry = &trace->description.geometry[channel];
	struct rubato_ring_config config = {
		.subbuf_size = geometry->subbuf_size,
		.subbuf_count = geometry->subbuf_count,
		.overwrites = channel == RUBATO_CHANNEL_EVENTS &&
			      trace->description.mode == RUBATO_MODE_OVERWRITE,
		.uuid = trace->description.uuid,
		.channel = channel,
		.cpu = cpu,
		.count_bits = trace->description.counter.width,
	};
	int node = cpu_to_node(cpu), error;
	struct rubato_cpu_ring *ring;

	if (node != NUMA_NO_NODE && !node_online(node))
		node = NUMA_NO_NODE;
	if (rubato_is_reserved(trace->reserved))
		ring = borrow_ring(trace, cpu, channel);
	else
		ring = alloc_ring(config.subbuf_size * config.subbuf_count, node);
	if (IS_ERR(ring))
		return ring;
	config.nested = kvzalloc_node(config.subbuf_count * sizeof(u32), GFP_KERNEL, node);
	if (!config.nested) {
		free_ring(ring);
		return ERR_PTR(-ENOMEM);
	}

	config.data = ring->pages.address;
	rubato_ring_init(&ring->ring, &config);
	ring->trace = trace;
	ring->cpu = cpu;
	ring->wake_at = 1;
	init_irq_work(&ring->wake, wake_reader);
	init_waitqueue_head(&ring->readers);
	mutex_init(&ring->lock);
	raw_spin_lock_init(&ring->untraced);
	error = rubato_anchor_init_ring(ring);
	if (error) {
		rubato_cpu_ring_free(ring);
		return ERR_PTR(error);
	}
	/* The search for leaks does not look for pointers in reserved RAM. */
	if (ring->kept) {
		kmemleak_not_leak(config.nested);
		kmemleak_not_leak(ring->measured);
	}
	return ring;
}

void rubato_cpu_ring_free(struct rubato_cpu_ring *ring)
{
	if (!ring)
		return;
	irq_work_sync(&ring->wake);
	kvfree(ring->ring.nested);
	kfree(ring->measured);
	free_ring(ring);
}

struct cut_call {
	struct rubato_cpu_ring *ring;
	struct rubato_ring_cut *cut;
	bool close;
	int error;
};

static void cut_here(void *argument)
{
	struct cut_call *call = argument;

	if (rubato_measure_flush(call->ring->trace, call->ring->cpu))
		call->error = rubato_ring_cut(&call->ring->ring, call->close, &call->cut->edge,
					      &call->cut->partial);
	else
		call->error = -EAGAIN;
}

/* With ring->lock held. */
static void call_as_writer(struct rubato_cpu_ring *ring, smp_call_func_t function, void *argument)
{
	cpus_read_lock();
	if (cpu_online(ring->cpu) && is_traced(ring)) {
		smp_call_function_single(ring->cpu, function, argument, true);
	} else {
		/* Nobody else writes this ring meanwhile, so any CPU may. */
		preempt_disable();
		rubato_cpu_ring_take_turn(ring, function, argument);
		preempt_enable();
	}
	cpus_read_unlock();
}

int rubato_cpu_ring_cut(struct rubato_cpu_ring *ring, bool close, struct rubato_ring_cut *cut)
{
	struct cut_call call = { .ring = ring, .cut = cut, .close = close };

	for (;;) {
		call_as_writer(ring, cut_here, &call);
		if (call.error != -EAGAIN)
			return call.error;
		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
	}
}

struct drop_call {
	struct rubato_ring *ring;
	u64 count;
};

static void drop_here(void *argument)
{
	const struct drop_call *call = argument;

	rubato_ring_drop(call->ring, call->count);
}

int rubato_cpu_ring_count_lost(struct rubato_cpu_ring *ring, u64 count)
{
	struct drop_call call = { &ring->ring, count };

	/* The count must never wrap. */
	if (count > U32_MAX)
		return -ERANGE;
	call_as_writer(ring, drop_here, &call);
	return 0;
}
