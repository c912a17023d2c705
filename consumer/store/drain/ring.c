// SPDX-License-Identifier: MIT
#include "consumer/store/drain/ring.h"

#include <stdatomic.h>
#include <sys/param.h>

#include "consumer/base/cleanup.h"

static int ring_error(const struct ring *ring, int code, const char *action, struct error *error)
{
	error_errno(error, code, "cannot %s the buffer of CPU %u", action, ring->cpu);
	if (code == -EMFILE)
		return error_remedy(error, "raise the limit on open files (ulimit -n), or trace "
					   "fewer CPUs with --cpu");
	return code == -ENOMEM ? error_remedy(error, "choose a smaller --buffer") : code;
}

static int add_ring(struct ring_set *set, struct ring_provider *provider,
		    const struct rubato_trace_description *trace, enum rubato_channel channel,
		    u32 cpu, struct error *error)
{
	struct ring ring = {
		.provider = provider,
		.channel = channel,
		.cpu = cpu,
		.geometry =
			trace->geometry[channel == CHANNEL_GRAPH ? RUBATO_CHANNEL_EVENTS : channel],
		.overwrites = set->flight_recorder && channel_has_events(channel),
	};
	int ret = provider->open(&ring);

	if (ret)
		return ret == -ENOENT ? 0 : ring_error(&ring, ret, "open", error);
	set->rings[set->count] = ring;
	set->count++;
	return 0;
}

const struct ring *ring_set_find(const struct ring_set *set, enum rubato_channel channel, u32 cpu)
{
	for (size_t i = 0; i < set->count; i++)
		if (set->rings[i].channel == channel && set->rings[i].cpu == cpu)
			return &set->rings[i];
	return NULL;
}

const struct ring *ring_set_first(const struct ring_set *set, enum rubato_channel channel)
{
	const struct ring *ring = set->rings;

	while (ring->channel != channel)
		ring++;
	return ring;
}

static int add_channel(struct ring_set *set, struct ring_provider *provider,
		       const struct rubato_trace_description *trace, enum rubato_channel channel,
		       struct error *error)
{
	int ret = 0;

	for (u32 cpu = 0; !ret && cpu < set->capacity / STREAM_CHANNELS; cpu++)
		if (!ring_set_find(set, channel, cpu))
			ret = add_ring(set, provider, trace, channel, cpu, error);
	return ret;
}

int ring_set_extend(struct ring_set *set, const struct rubato_trace_description *trace,
		    struct error *error)
{
	int ret = add_channel(set, set->provider, trace, RUBATO_CHANNEL_FREQUENCY, error);

	if (ret)
		return ret;
	return add_channel(set, set->provider, trace, RUBATO_CHANNEL_EVENTS, error);
}

int ring_set_add_graph(struct ring_set *set, struct ring_provider *provider,
		       const struct rubato_trace_description *trace, struct error *error)
{
	return add_channel(set, provider, trace, CHANNEL_GRAPH, error);
}

int ring_set_open(struct ring_set *set, struct ring_provider *provider,
		  const struct rubato_trace_description *trace, u32 cpus, struct error *error)
{
	*set = (struct ring_set){
		.provider = provider,
		.flight_recorder = trace->mode == RUBATO_MODE_OVERWRITE,
		.capacity = (size_t)cpus * STREAM_CHANNELS,
	};
	set->rings = calloc(set->capacity, sizeof(struct ring));
	return set->rings ? ring_set_extend(set, trace, error) : error_no_memory(error);
}

void ring_set_close(struct ring_set *set)
{
	while (set->count) {
		struct ring *ring = &set->rings[--set->count];

		ring->provider->close(ring);
	}
	free(TAKE(set->rings));
}

int ring_status(const struct ring *ring, struct ring_status *status, struct error *error)
{
	int ret = ring->provider->status(ring, status);

	return ret < 0 ? ring_error(ring, ret, "look at", error) : 0;
}

int ring_cut(const struct ring *ring, bool close, struct ring_cut *cut, struct error *error)
{
	int ret = ring->provider->cut(ring, close, cut);

	return ret < 0 ? ring_error(ring, ret, "cut", error) : 0;
}

int ring_release(const struct ring *ring, u64 sequence, u64 wake_at, struct rubato_cursor cursor,
		 struct error *error)
{
	int ret = ring->provider->release(ring, sequence, wake_at, cursor);

	return ret < 0 ? ring_error(ring, ret, "release", error) : 0;
}

int ring_copy(const struct ring *ring, u64 sequence, const struct rubato_packet_header *partial,
	      void *copy)
{
	const struct rubato_packet_header *packet = ring_packet(ring, sequence);
	struct rubato_packet_header *header = copy;
	struct ring_status status;
	u32 size;
	int ret;

	*header = partial ? *partial : *packet;
	size = rubato_packet_size(header);
	if (header->sequence != sequence || size < sizeof(*header) ||
	    size > ring->geometry.subbuf_size)
		return -ESTALE;
	memcpy(header + 1, packet + 1, size - sizeof(*header));

	/* Pairs with the barrier after a writer moves head, which is before it stores. */
	atomic_thread_fence(memory_order_acquire);
	ret = ring_status(ring, &status, NULL);
	if (ret)
		return ret;
	return status.intact <= sequence ? (int)size : -ESTALE;
}

int ring_store(const struct ring *ring, u64 first, u64 last, struct writer *writer,
	       struct error *error)
{
	int count = MIN(SINK_BATCH, last - first + 1);
	struct iovec packets[SINK_BATCH];

	for (int i = 0; i < count; i++) {
		const struct rubato_packet_header *packet = ring_packet(ring, first + i);

		packets[i] = (struct iovec){ (void *)packet, rubato_packet_size(packet) };
	}
	return writer_append(writer, packets, count, error);
}
