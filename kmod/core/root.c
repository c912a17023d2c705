// SPDX-License-Identifier: GPL-2.0-only
/*
 * A trace's root page, and the lists that lead from it to the rings and the schema. The kernel may
 * die at any instruction, so they are always complete: new ones are filled before they are linked.
 */
#include <linux/mm.h>
#include <linux/slab.h>

#include "common/root.h"
#include "kmod/core/ring.h"
#include "kmod/core/root.h"

struct rubato_root_pages {
	struct rubato_pages root;
	struct rubato_pages schema_lists;
	struct rubato_pages rings;
	struct rubato_pages rings_lists;
	unsigned int ring_count;
	struct rubato_pages data_lists[];
};

static u64 frame_of(const struct rubato_pages *pages, unsigned long index)
{
	return index < pages->count ? rubato_pages_frame(pages, index) : 0;
}

/* Makes an area of the first `size` bytes of the pages. Its name is frame_of(lists, 0). */
static int list_pages(struct rubato_pages *lists, const struct rubato_pages *pages, size_t size)
{
	u32 capacity = rubato_root_list_capacity(PAGE_SIZE);
	unsigned long i;
	int error;

	if (!size)
		return 0;
	error = rubato_pages_alloc(lists, DIV_ROUND_UP(pages->count, capacity) * PAGE_SIZE,
				   NUMA_NO_NODE);
	if (error)
		return error;
	for (i = 0; i < pages->count; i++) {
		struct rubato_root_list *list = lists->address + i / capacity * PAGE_SIZE;

		list->next = frame_of(lists, i / capacity + 1);
		list->size = size;
		list->frames[i % capacity] = frame_of(pages, i);
	}
	return 0;
}

static int list_ring(struct rubato_root_pages *own, struct rubato_cpu_ring *ring, u32 channel)
{
	struct rubato_root_ring *entries = own->rings.address;
	struct rubato_pages *lists = &own->data_lists[own->ring_count];
	int error = list_pages(lists, &ring->pages, ring->ring.state.size);

	if (error)
		return error;
	entries[own->ring_count++] = (struct rubato_root_ring){
		.state = ring->physical + offsetof(struct rubato_cpu_ring, ring.state),
		.data = frame_of(lists, 0),
		.channel = channel,
		.cpu = ring->cpu,
	};
	return 0;
}

static int list_rings(struct rubato_root_pages *own, const struct rubato_trace *trace)
{
	size_t entry = sizeof(struct rubato_root_ring);
	unsigned int cpu, channel;
	int error;

	error = rubato_pages_alloc(&own->rings, nr_cpu_ids * RUBATO_CHANNELS * entry, NUMA_NO_NODE);
	for_each_possible_cpu(cpu) {
		for (channel = 0; channel < RUBATO_CHANNELS && !error; channel++) {
			struct rubato_cpu_ring *ring = rubato_trace_ring(trace, cpu, channel);

			if (ring)
				error = list_ring(own, ring, channel);
		}
	}
	return error ?: list_pages(&own->rings_lists, &own->rings, own->ring_count * entry);
}

int rubato_root_create(struct rubato_trace *trace)
{
	struct rubato_root_pages *own;
	struct rubato_root *root;
	int error;

	own = kvzalloc(struct_size(own, data_lists, nr_cpu_ids * RUBATO_CHANNELS), GFP_KERNEL);
	if (!own)
		return -ENOMEM;
	trace->root = own;
	error = list_rings(own, trace) ?: rubato_pages_alloc(&own->root, PAGE_SIZE, NUMA_NO_NODE);
	if (error)
		return error;

	root = own->root.address;
	root->physical = PFN_PHYS(frame_of(&own->root, 0));
	root->virtual = (unsigned long)root;
	root->version = RUBATO_ROOT_VERSION;
	root->page_size = PAGE_SIZE;
	memcpy(root->uuid, trace->description.uuid, sizeof(root->uuid));
	root->rings = frame_of(&own->rings_lists, 0);
	root->checksum = rubato_root_checksum(root);
	/* The dump's reader sees all of the above if it sees the magic. */
	smp_wmb();
	WRITE_ONCE(root->magic, RUBATO_ROOT_MAGIC);
	return 0;
}

int rubato_root_add_ring(struct rubato_trace *trace, struct rubato_cpu_ring *ring, u32 channel)
{
	struct rubato_root_pages *own = trace->root;
	int error = list_ring(own, ring, channel);

	if (error)
		return error;
	/* The dump's reader finds the entry whole. The lists have had its page from the start. */
	smp_wmb();
	for (unsigned long i = 0; i < own->rings_lists.count; i++) {
		struct rubato_root_list *list = own->rings_lists.address + i * PAGE_SIZE;

		WRITE_ONCE(list->size, own->ring_count * sizeof(struct rubato_root_ring));
	}
	return 0;
}

void rubato_root_free(struct rubato_trace *trace)
{
	struct rubato_root_pages *own = trace->root;

	if (!own)
		return;
	/* An unfiltered dump holds free pages too. */
	if (own->root.address)
		memzero_explicit(own->root.address, sizeof(struct rubato_root));
	/* The dump's reader finds no root that leads to reused pages. */
	smp_wmb();
	rubato_pages_free(&own->root);
	rubato_pages_free(&own->schema_lists);
	rubato_pages_free(&own->rings_lists);
	rubato_pages_free(&own->rings);
	while (own->ring_count)
		rubato_pages_free(&own->data_lists[--own->ring_count]);
	kvfree(own);
}

int rubato_root_set_schema(struct rubato_trace *trace, const struct rubato_kept_blob *schema)
{
	struct rubato_root *root = trace->root->root.address;
	struct rubato_pages lists = {};
	int error = list_pages(&lists, &schema->pages, schema->length);

	if (error)
		return error;
	/*
	 * The dump's reader sees the new schema whole, or the old one before it is reused. On a
	 * 32-bit machine only the low half of a frame number changes, so this cannot tear.
	 */
	smp_wmb();
	WRITE_ONCE(root->schema, frame_of(&lists, 0));
	smp_wmb();
	swap(trace->root->schema_lists, lists);
	rubato_pages_free(&lists);
	return 0;
}
