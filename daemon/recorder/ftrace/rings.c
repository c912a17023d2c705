// SPDX-License-Identifier: MIT
/* The rings in user space, and what the drain may do with them. */
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "consumer/read/trace/cgroups.h"
#include "daemon/recorder/ftrace/estate.h"
#include "daemon/recorder/ftrace/parts.h"

static size_t head_size(void)
{
	return roundup(sizeof(struct ftrace_ring), getpagesize());
}

/* Under the ring's own lock. */
static void signal_if_ready(struct ftrace_ring *ring)
{
	struct rubato_ring_view view;

	rubato_ring_view(&ring->packer.ring, &view);
	if (!ring->packer.ring.state.overwrites && view.sealed >= ring->wake_at)
		eventfd_write(ring->ready, 1);
}

static void on_sealed(struct packer *packer)
{
	struct ftrace_ring *ring = (struct ftrace_ring *)packer;

	pthread_mutex_lock(&ring->lock);
	signal_if_ready(ring);
	pthread_mutex_unlock(&ring->lock);
}

/* A writer was killed with a record half written. The open packet's events count as lost. */
static void drop_open_packet(struct rubato_ring *ring)
{
	struct rubato_ring_state *state = &ring->state;
	struct rubato_packet_header last = { 0 };
	struct rubato_ring_view view;

	rubato_ring_view(ring, &view);
	state->committed -= view.open_size;
	state->head = state->committed;
	if (view.sealed)
		memcpy(&last, ring->data + ((state->committed - state->subbuf_size) & ring->mask),
		       sizeof(last));
	state->lost += state->written - last.written;
	state->written = last.written;
	state->sealed = view.sealed;
	state->sealed_written = last.written;
}

/* Its caches start empty, so the next event finds its way from the positions alone. */
static void carry_on(struct packer *packer, const struct rubato_ring_state *state, u64 now)
{
	packer->ring.state = *state;
	packer->now = now;
	if (state->head != state->committed)
		drop_open_packet(&packer->ring);
}

int ring_make(struct ftrace *ftrace, enum rubato_channel channel, u32 cpu, struct ftrace_ring **out)
{
	const struct rubato_trace_description *trace = &ftrace->ledger->trace;
	const struct rubato_geometry *geometry = &trace->geometry[channel];
	size_t size = head_size() + (size_t)geometry->subbuf_size * geometry->subbuf_count;
	struct rubato_ring_config config = {
		.subbuf_size = geometry->subbuf_size,
		.subbuf_count = geometry->subbuf_count,
		.overwrites = trace->mode == RUBATO_MODE_OVERWRITE &&
			      channel == RUBATO_CHANNEL_EVENTS,
		.uuid = trace->uuid,
		.channel = channel,
		.cpu = cpu,
	};
	struct rubato_ring_state earlier;
	struct ftrace_ring *ring;
	char file[32];
	u64 now;
	int ret;

	snprintf(file, sizeof(file), "ring-%u-%u", channel, cpu);
	ret = estate_map(ftrace->estate, file, size, (void **)&ring);
	if (ret)
		return ret;
	earlier = ring->packer.ring.state;
	now = ring->packer.now;
	config.data = (u8 *)ring + head_size();
	ret = packer_init(&ring->packer, &config);
	if (ret) {
		munmap(ring, size);
		return ret;
	}
	ring->packer.idle.record.cgroup = CGROUP_ROOT_ID;
	if (ftrace->graph && channel == RUBATO_CHANNEL_EVENTS)
		ring->packer.ring.blank.channel = CHANNEL_GRAPH;
	if (earlier.size)
		carry_on(&ring->packer, &earlier, now);
	ring->packer.sealed = on_sealed;
	ring->wake_at = MAX(ring->wake_at, 1);
	ring->mapped = size;
	pthread_mutex_init(&ring->lock, NULL);
	*out = ring;
	ring->ready = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (ring->ready < 0)
		return -errno;
	signal_if_ready(ring);
	return 0;
}

void ring_unmake(struct ftrace_ring *ring)
{
	if (!ring)
		return;
	cleanup_close(&ring->ready);
	packer_release(&ring->packer);
	munmap(ring, ring->mapped);
}

static struct ftrace_ring *own(const struct ring *ring)
{
	return (struct ftrace_ring *)(ring->data - head_size());
}

/* One ring has the frequencies of all CPUs. */
static int open_ring(struct ring *ring)
{
	struct ftrace *ftrace = FTRACE_OF(ring->provider, rings);
	FTRACE_LOCKED(ftrace);
	const struct lane *lane = ftrace->lanes[ring->cpu];
	const struct ftrace_ring *found = lane ? lane->ring : NULL;

	ftrace_announce(ftrace, RECORDER_NEW_CPU, false);
	if (ring->channel == RUBATO_CHANNEL_FREQUENCY)
		found = ring->cpu ? NULL : ftrace->frequencies;
	if (!found)
		return -ENOENT;
	ring->data = found->packer.ring.data;
	ring->fd = found->ready;
	return 0;
}

static void close_ring(struct ring *ring)
{
}

static int read_status(const struct ring *ring, struct ring_status *status)
{
	struct ftrace_ring *mine = own(ring);
	const struct rubato_ring *inner = &mine->packer.ring;
	struct rubato_ring_view view;

	pthread_mutex_lock(&mine->lock);
	rubato_ring_view(inner, &view);
	*status = (struct ring_status){
		view.intact,
		view.oldest,
		view.sealed,
		rubato_read_u64(&inner->state.written),
		rubato_read_u64(&inner->state.lost),
		view.open_size,
		mine->cursor,
	};
	pthread_mutex_unlock(&mine->lock);
	return 0;
}

static int cut_ring(const struct ring *ring, bool close, struct ring_cut *cut)
{
	struct ftrace *ftrace = FTRACE_OF(ring->provider, rings);
	FTRACE_LOCKED(ftrace);

	if (channel_has_events(ring->channel))
		source_count_dropped(ftrace->lanes[ring->cpu]->source);
	ftrace_round(ftrace);
	packer_cut(&own(ring)->packer, ftrace->reach, close, &cut->edge, &cut->partial);
	return 0;
}

static int release(const struct ring *ring, u64 sequence, u64 wake_at, struct rubato_cursor cursor)
{
	struct ftrace_ring *mine = own(ring);
	eventfd_t ignored;
	int ret;

	pthread_mutex_lock(&mine->lock);
	ret = rubato_ring_release(&mine->packer.ring, sequence);
	if (!ret) {
		mine->cursor = cursor;
		mine->wake_at = wake_at ?: sequence + 1;
		eventfd_read(mine->ready, &ignored);
		signal_if_ready(mine);
	}
	pthread_mutex_unlock(&mine->lock);
	return ret;
}

static void catch_up(struct ring_provider *provider)
{
	struct ftrace *ftrace = FTRACE_OF(provider, rings);
	FTRACE_LOCKED(ftrace);

	ftrace_round(ftrace);
}

static void restate(struct ring_provider *provider)
{
	struct ftrace *ftrace = FTRACE_OF(provider, rings);
	FTRACE_LOCKED(ftrace);

	ftrace_round(ftrace);
	if (ftrace->state == RUBATO_STATE_RUNNING || ftrace->state == RUBATO_STATE_PAUSED)
		machine_restate(ftrace);
}

const struct ring_provider ftrace_rings = {
	.open = open_ring,
	.close = close_ring,
	.status = read_status,
	.cut = cut_ring,
	.release = release,
	.restate = restate,
	.catch_up = catch_up,
};
