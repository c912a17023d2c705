// SPDX-License-Identifier: MIT
/* Each ring is a descriptor of its own, mapped read-only. */
#include <sys/mman.h>

#include "daemon/recorder/module/request.h"

static int open_ring(struct ring *ring)
{
	struct rubato_open_ring request = { .channel = ring->channel, .cpu = ring->cpu };
	int device = MODULE_OF(ring->provider, rings)->fd;
	CLEANUP(close) int fd = module_call(device, RUBATO_IOC_OPEN_RING, &request);

	if (fd < 0)
		return fd;
	ring->data = mmap(NULL, ring_size(ring), PROT_READ, MAP_SHARED, fd, 0);
	if (ring->data == MAP_FAILED)
		return -errno;
	ring->node = request.node;
	ring->fd = TAKE_FD(fd);
	return 0;
}

static void close_ring(struct ring *ring)
{
	munmap((void *)ring->data, ring_size(ring));
	close(ring->fd);
}

static int read_status(const struct ring *ring, struct ring_status *status)
{
	struct rubato_ring_status answer = { 0 };
	int ret = module_call(ring->fd, RUBATO_IOC_RING_STATUS, &answer);

	*status = (struct ring_status){
		.intact = answer.intact,
		.oldest = answer.oldest,
		.sealed = answer.sealed,
		.written = answer.written,
		.lost = answer.lost,
		.open_size = answer.open_size,
		.cursor = answer.cursor,
	};
	return ret;
}

static int cut_ring(const struct ring *ring, bool close, struct ring_cut *cut)
{
	struct rubato_ring_cut answer = { .request.flags = close ? RUBATO_CUT_CLOSE : 0 };
	int ret = module_call(ring->fd, RUBATO_IOC_RING_CUT, &answer);

	*cut = (struct ring_cut){ .edge = answer.edge, .partial = answer.partial };
	return ret;
}

static int release(const struct ring *ring, u64 sequence, u64 wake_at, struct rubato_cursor cursor)
{
	struct rubato_ring_release request = { .sequence = sequence,
					       .wake_at = wake_at,
					       .cursor = cursor };

	return module_call(ring->fd, RUBATO_IOC_RING_RELEASE, &request);
}

static void restate(struct ring_provider *provider)
{
	module_call_bare(MODULE_OF(provider, rings)->fd, RUBATO_IOC_RESTATE, 0);
}

const struct ring_provider module_rings = {
	.open = open_ring,
	.close = close_ring,
	.status = read_status,
	.cut = cut_ring,
	.release = release,
	.restate = restate,
};
