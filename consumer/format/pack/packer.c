// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "consumer/format/pack/host.h"

/* A host includes the ring's code. */
#include "common/ring.c"
#include "common/ring_read.c"

__thread const struct packed_task *packer_current;

bool rubato_host_sighting(struct rubato_ring *ring, u64 *now, struct rubato_sighting_record *record)
{
	return false;
}

void rubato_host_task_describe(const struct task_struct *task, struct rubato_task_record *record)
{
	*record = packed_task_of(task)->record;
}

/* A cgroup is its path. */
struct cgroup *rubato_host_task_cgroup(const struct task_struct *task, u64 *id)
{
	*id = packed_task_of(task)->record.cgroup;
	return (struct cgroup *)packed_task_of(task)->cgroup_path;
}

u32 rubato_host_cgroup_path(struct cgroup *cgroup, char *path)
{
	size_t length = strnlen((const char *)cgroup, RUBATO_CGROUP_PATH_MAX - 1);

	if (path) {
		memcpy(path, cgroup, length);
		path[length] = '\0';
	}
	return length + 1;
}

void rubato_host_anchor(struct rubato_ring *ring, struct rubato_reading *reading)
{
	struct packer *packer = packer_of(ring);

	*reading = (struct rubato_reading){
		.lifetime = ~0ULL,
		.anchor = { packer->now, packer->now, packer->now, packer->uncertainty_ns },
	};
	if (packer->anchor)
		reading->lifetime = packer->anchor(packer, &reading->anchor);
}

void rubato_host_sealed(struct rubato_ring *ring)
{
	struct packer *packer = packer_of(ring);

	if (packer->sealed)
		packer->sealed(packer);
}

int packer_init(struct packer *packer, const struct rubato_ring_config *config)
{
	struct rubato_ring_config own = *config;

	own.count_bits = 64;
	own.nested = calloc(config->subbuf_count, sizeof(*own.nested));
	if (!own.nested)
		return -ENOMEM;
	*packer = (struct packer){ .idle.key = PACKER_IDLE_KEY,
				   .uncertainty_ns = RUBATO_UNCERTAINTY_UNKNOWN };
	snprintf(packer->idle.record.comm, RUBATO_COMM_SIZE, "swapper/%u", (u16)config->cpu);
	rubato_ring_init(&packer->ring, &own);
	return 0;
}

void packer_release(struct packer *packer)
{
	free(packer->ring.nested);
	packer->ring.nested = NULL;
}

static bool put(struct packer *packer, const struct packed_event *event)
{
	const struct attachment *attachments = event->attachments;
	struct rubato_slot slot;
	u32 size = event->size;
	u8 *at;

	for (u32 i = 0; i < event->attachment_count; i++)
		size += RUBATO_SHORT_HEADER + attachments[i].size;
	if (!packer_reserve(packer, event, size, &slot))
		return false;
	at = event->size ? mempcpy(slot.payload, event->payload, event->size) : slot.payload;
	for (u32 i = 0; i < event->attachment_count; i++) {
		at = rubato_record_put_short(at, attachments[i].id, slot.counter);
		at = mempcpy(at, attachments[i].payload, attachments[i].size);
	}
	rubato_ring_commit(&packer->ring, &slot);
	return true;
}

void packer_set_uncertainty(struct packer *packer, u32 uncertainty_ns)
{
	packer->uncertainty_ns = uncertainty_ns;
	/* The next event takes a new anchor. */
	packer->ring.last.lifetime = 0;
	packer->ring.span = 0;
}

bool packer_put(struct packer *packer, const struct packed_event *event)
{
	u32 usual = packer->uncertainty_ns;
	bool written;

	if (likely(event->time >= packer->now) || usual == RUBATO_UNCERTAINTY_UNKNOWN)
		return put(packer, event);
	/* Its bound grows by as much as it is raised. */
	packer_set_uncertainty(packer,
			       MIN(usual + packer->now - event->time, RUBATO_UNCERTAINTY_UNKNOWN));
	written = put(packer, event);
	packer_set_uncertainty(packer, usual);
	return written;
}

void packer_cut(struct packer *packer, u64 time, bool close, struct rubato_packet_header *edge,
		struct rubato_packet_header *partial)
{
	packer->now = MAX(packer->now, time);
	rubato_ring_cut(&packer->ring, close, edge, partial);
}

/* A packet states the losses from before it began, so the events after these need a new one. */
void packer_lose(struct packer *packer, u64 count)
{
	struct rubato_packet_header edge, partial;

	if (!count)
		return;
	packer_cut(packer, packer->now, true, &edge, &partial);
	rubato_ring_drop(&packer->ring, count);
}
