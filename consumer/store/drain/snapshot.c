// SPDX-License-Identifier: MIT
#include "consumer/store/drain/snapshot.h"

#include <sys/mman.h>
#include <sys/param.h>

#include "consumer/base/cleanup.h"

#define ATTEMPTS 8
#define SMALL_BUDGET (64 << 20)

/* What one ring held: packets `first` to edge.sequence. */
struct capture {
	const struct ring *ring;
	struct ring held; /* the same, or with a copy for its data */
	struct rubato_packet_header edge;
	u64 first;
	struct writer writer;
};

/* Newest first: writers eat from the other end, and what is kept has no hole. */
static int copy_packets(struct capture *capture, const struct ring_cut *cut, u64 oldest)
{
	u64 last = cut->edge.sequence;

	for (capture->first = last + 1; capture->first > oldest; capture->first--) {
		u64 sequence = capture->first - 1;
		int ret = ring_copy(capture->ring, sequence,
				    sequence == last && cut->partial.magic ? &cut->partial : NULL,
				    (void *)ring_packet(&capture->held, sequence));

		if (ret < 0)
			return sequence == last ? ret : 0;
	}
	return last && oldest > last ? -ESTALE : 0;
}

/* Ends with the newest sealed packet instead of a cut, and so waits for no other CPU. */
static int copy_sealed(struct capture *capture)
{
	struct ring_status status;
	struct ring_cut cut = { 0 };
	int ret = ring_status(capture->ring, &status, NULL);

	cut.edge.sequence = status.sealed;
	if (ret)
		return ret;
	ret = copy_packets(capture, &cut, status.oldest);
	if (ret)
		return ret;
	capture->edge = edge_after(ring_packet(&capture->held, status.sealed));
	return 0;
}

static int take(struct capture *capture, bool stopped, struct error *error)
{
	const struct ring *ring = capture->ring;
	struct ring_status status;
	struct ring_cut cut;
	int ret;

	if (!stopped) {
		void *copy = mmap(NULL, ring_size(ring), PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (copy == MAP_FAILED)
			return error_errno(error, -errno, "cannot copy the buffer of CPU %u",
					   ring->cpu);
		capture->held.data = copy;
	}
	ret = ring_cut(ring, stopped, &cut, error);
	if (ret)
		return ret;
	ret = ring_status(ring, &status, error);
	if (ret)
		return ret;
	capture->edge = cut.edge;
	capture->first = status.oldest;
	ret = stopped ? 0 : copy_packets(capture, &cut, status.oldest);
	/* A small, busy ring can be lapped before its CPU's answer to the cut gets back to us. */
	for (int attempt = 0; ret && attempt < ATTEMPTS; attempt++)
		ret = copy_sealed(capture);
	return 0;
}

static int open_stream(struct capture *capture, struct sink *sink, struct error *error)
{
	struct rubato_packet_header opening = capture->edge;

	if (capture->first <= capture->edge.sequence)
		opening = edge_before(ring_packet(&capture->held, capture->first));
	/* Readers take losses from the difference between packets: this way they see them all. */
	opening.lost = 0;
	writer_init(&capture->writer, sink, capture->ring->channel, capture->ring->cpu);
	capture->writer.written = opening.written;
	return writer_begin(&capture->writer, &opening, RUBATO_PACKET_OVERWRITTEN, error);
}

static int store_packets(struct capture *capture, struct error *error)
{
	for (u64 next = capture->first; next <= capture->edge.sequence;) {
		int count = ring_store(&capture->held, next, capture->edge.sequence,
				       &capture->writer, error);

		if (count < 0)
			return count;
		next += count;
	}
	return 0;
}

/* Every stream is opened first, so that on a full disk each can still say what it lacks. */
static void store(struct capture *captures, size_t count, struct sink *sink,
		  struct snapshot_counts *counts, struct error *failure)
{
	for (size_t i = 0; i < count; i++)
		open_stream(&captures[i], sink, failure);
	for (struct capture *capture = captures; capture < captures + count; capture++) {
		u64 held = capture->edge.written - capture->writer.written, unstored = held;

		if (capture->writer.stream.offset) {
			store_packets(capture, failure);
			unstored = writer_end(&capture->writer, &capture->edge, failure);
		}
		if (channel_has_events(capture->ring->channel)) {
			counts->events += held - unstored;
			counts->unstored += unstored;
		}
	}
}

/* Rings are copied until they take this much. */
static u64 choose_budget(enum snapshot_copy copy)
{
	if (copy == SNAPSHOT_COPY_IN_TURNS)
		return 1;
	return MAX(SMALL_BUDGET, (u64)sysconf(_SC_AVPHYS_PAGES) * getpagesize() / 2);
}

int snapshot_store(const struct ring_set *set, enum snapshot_copy copy, struct sink *sink,
		   struct snapshot_counts *counts, struct error *error)
{
	size_t count = set->count;
	CLEANUP(free) struct capture *captures = calloc(count, sizeof(*captures));
	bool stopped = copy == SNAPSHOT_COPY_NONE;
	u64 budget = choose_budget(copy);
	struct error failure = { 0 };

	*counts = (struct snapshot_counts){ 0 };
	if (!captures)
		return error_no_memory(error);
	if (!stopped)
		set->provider->restate(set->provider);

	/* As many rings as memory allows are copied before the sink can delay anything. */
	for (size_t first = 0, end = 0; first < count; first = end) {
		u64 used = 0;
		int ret = 0;

		for (; end < count && (stopped || used < budget); end++) {
			captures[end].ring = &set->rings[end];
			captures[end].held = set->rings[end];
			used += ring_size(&set->rings[end]);
		}
		/* Events first, so that the frequency history reaches to the last of them. */
		for (size_t i = end; !ret && i > first; i--)
			ret = take(&captures[i - 1], stopped, &failure);
		if (!ret)
			store(captures + first, end - first, sink, counts, &failure);
		for (size_t i = first; i < end; i++)
			if (captures[i].held.data != set->rings[i].data)
				munmap((void *)captures[i].held.data, ring_size(&set->rings[i]));
		if (ret)
			break;
	}
	if (failure.code && error)
		*error = failure;
	return failure.code;
}
