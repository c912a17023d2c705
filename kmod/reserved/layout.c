// SPDX-License-Identifier: GPL-2.0-only
/*
 * Lays a trace out in the region, as common/reserved.h describes. A ring lies there whole, its
 * writer's state included, so an event takes the same instructions as in any other ring.
 */
#include <linux/slab.h>

#include "kmod/core/ring.h"
#include "kmod/reserved/reserved.h"

#define CHECKLIST_OFFSET ALIGN(sizeof(struct rubato_cpu_ring), RUBATO_CHECKLIST_ALIGN)
#define BLOCK_BYTES sizeof_field(struct rubato_manifest_block, bytes)

static_assert(offsetof(struct rubato_cpu_ring, ring.state) == 0, "the manifest gives one offset");

static struct rubato_manifest_block *block_at(const struct rubato_region *region, unsigned int copy,
					      size_t index)
{
	return (void *)(region->bytes + rubato_manifest_offset(region->size, copy, index));
}

static bool holds_trace(const struct rubato_region *region)
{
	for (unsigned int copy = 0; copy < RUBATO_MANIFEST_COPIES; copy++)
		if (((struct rubato_manifest *)block_at(region, copy, 0))->magic ==
		    RUBATO_RESERVED_MAGIC)
			return true;
	return false;
}

/* The pages before a ring's data. */
static size_t front_size(const struct rubato_geometry *geometry)
{
	return PAGE_ALIGN(CHECKLIST_OFFSET + sizeof(struct rubato_checklist) +
			  geometry->subbuf_count * sizeof(u64));
}

static u64 ring_size(const struct rubato_geometry *geometry)
{
	return front_size(geometry) + (u64)geometry->subbuf_size * geometry->subbuf_count;
}

/* Returns the room that they take. */
static u64 list_rings(struct rubato_reserved *reserved, const struct rubato_trace *trace,
		      const struct cpumask *cpus)
{
	unsigned int cpu;
	u64 size = 0;

	for_each_present_cpu(cpu) {
		for (u32 channel = 0; channel < RUBATO_CHANNELS; channel++) {
			const struct rubato_geometry *geometry =
				&trace->description.geometry[channel];

			if (channel == RUBATO_CHANNEL_EVENTS && !cpumask_test_cpu(cpu, cpus))
				continue;
			reserved->rings[reserved->manifest.ring_count++] =
				(struct rubato_manifest_ring){ channel, cpu, *geometry };
			size += ring_size(geometry);
		}
	}
	return size;
}

/* In the middle, so that both copies of the manifest can grow. */
static void place_rings(struct rubato_reserved *reserved, size_t size)
{
	struct rubato_region *region = reserved->region;
	u32 at = round_down((region->size - size) / 2, PAGE_SIZE);

	reserved->manifest.rings_start = at;
	for (u32 i = 0; i < reserved->manifest.ring_count; i++) {
		struct rubato_manifest_ring *ring = &reserved->rings[i];

		ring->state = at;
		ring->checklist = at + CHECKLIST_OFFSET;
		ring->data = at + front_size(&ring->geometry);
		memset(region->bytes + ring->state, 0, sizeof(struct rubato_cpu_ring));
		rubato_checkpoint_init(&reserved->kept[i], (void *)(region->bytes + ring->state),
				       (void *)(region->bytes + ring->checklist));
		at += ring_size(&ring->geometry);
	}
	reserved->manifest.rings_end = at;
}

static void free_reserved(struct rubato_reserved *reserved)
{
	kvfree(reserved->kept);
	kvfree(reserved);
}

int rubato_reserved_begin(struct rubato_trace *trace, struct rubato_region *region,
			  const struct cpumask *cpus)
{
	size_t most = nr_cpu_ids * RUBATO_CHANNELS;
	struct rubato_reserved *reserved;
	u64 size;

	if (holds_trace(region))
		return -EUCLEAN;
	reserved = kvzalloc(struct_size(reserved, rings, most), GFP_KERNEL);
	if (!reserved)
		return -ENOMEM;
	reserved->kept = kvcalloc(most, sizeof(*reserved->kept), GFP_KERNEL);
	size = list_rings(reserved, trace, cpus);
	if (!reserved->kept || size > region->size) {
		free_reserved(reserved);
		return size > region->size ? -ENOSPC : -ENOMEM;
	}

	reserved->manifest.magic = RUBATO_RESERVED_MAGIC;
	reserved->manifest.version = RUBATO_RESERVED_VERSION;
	reserved->manifest.sum_kind = rubato_checkpoint_sum_kind();
	reserved->manifest.size = region->size;
	memcpy(reserved->manifest.uuid, trace->description.uuid, RUBATO_UUID_SIZE);
	reserved->region = region;
	rubato_region_get(region);
	rubato_region_clear(region);
	place_rings(reserved, size);
	trace->reserved = reserved;
	return 0;
}

/* A trace that ends has had its chance to be stored, and leaves nothing for the next boot. */
void rubato_reserved_end(struct rubato_trace *trace)
{
	struct rubato_reserved *reserved = trace->reserved;

	rubato_guard_stop(reserved);
	rubato_region_clear(reserved->region);
	rubato_region_put(reserved->region);
	free_reserved(reserved);
}

struct rubato_cpu_ring *rubato_reserved_ring(struct rubato_trace *trace, unsigned int cpu,
					     enum rubato_channel channel)
{
	struct rubato_reserved *reserved = trace->reserved;

	for (u32 i = 0; i < reserved->manifest.ring_count; i++) {
		const struct rubato_manifest_ring *place = &reserved->rings[i];
		struct rubato_cpu_ring *ring = reserved->kept[i].ring;

		if (place->cpu != cpu || place->channel != channel)
			continue;
		ring->kept = &reserved->kept[i];
		ring->physical = reserved->region->start + place->state;
		ring->pages = (struct rubato_pages){
			.address = reserved->region->bytes + place->data,
			.count = place->geometry.subbuf_size / PAGE_SIZE *
				 place->geometry.subbuf_count,
			.first_frame = PHYS_PFN(reserved->region->start + place->data),
		};
		return ring;
	}
	return NULL;
}

/* Blocks that only a longer, earlier manifest had become fill again. */
static void write_copy(struct rubato_reserved *reserved, unsigned int copy, const u8 *text,
		       size_t blocks)
{
	for (size_t i = 0; i < max(blocks, reserved->blocks); i++) {
		struct rubato_manifest_block *block = block_at(reserved->region, copy, i);

		if (i < blocks) {
			memcpy(block->bytes, text + i * BLOCK_BYTES, BLOCK_BYTES);
			block->edition = reserved->edition;
			block->sum = rubato_manifest_block_sum(block, i);
		} else {
			memset(block, RUBATO_RESERVED_FILL, sizeof(*block));
		}
		rubato_region_write_back(block, sizeof(*block));
		cond_resched();
	}
}

/* One copy after the other, so that a reset leaves at least one of them whole. */
int rubato_reserved_set_schema(struct rubato_trace *trace, const struct rubato_kept_blob *schema)
{
	struct rubato_reserved *reserved = trace->reserved;
	size_t head = sizeof(reserved->manifest) +
		      reserved->manifest.ring_count * sizeof(*reserved->rings);
	size_t blocks = DIV_ROUND_UP(head + schema->length, BLOCK_BYTES);
	u8 *text;

	if (blocks * sizeof(struct rubato_manifest_block) > reserved->manifest.rings_start)
		return -ENOSPC;
	text = kvzalloc(blocks * BLOCK_BYTES, GFP_KERNEL);
	if (!text)
		return -ENOMEM;
	reserved->manifest.schema_size = schema->length;
	memcpy(text, &reserved->manifest, sizeof(reserved->manifest));
	memcpy(text + sizeof(reserved->manifest), reserved->rings,
	       head - sizeof(reserved->manifest));
	memcpy(text + head, schema->pages.address, schema->length);

	reserved->edition++;
	for (unsigned int copy = 0; copy < RUBATO_MANIFEST_COPIES; copy++)
		write_copy(reserved, copy, text, blocks);
	reserved->blocks = blocks;
	kvfree(text);
	return 0;
}
