// SPDX-License-Identifier: GPL-2.0-only
/*
 * Keeps measurements from crowding out a flight recorder's frequency history.
 *
 * They come whether or not there are events, so beside a quiet events ring they would lap the
 * frequency ring many times. They therefore spend a credit, which events earn: a lap of the events
 * ring buys a quarter of the frequency ring. An eighth can be saved up, and an eighth owed.
 *
 * Without credit the newest measurements wait here for the next snapshot, and older ones merge.
 * So the last moments keep their detail, and the rest are true averages over longer times.
 */
#include "common/payload.h"
#include "kmod/core/ring.h"
#include "kmod/time/frequency.h"
#include "kmod/time/measure.h"

/* So many go into a snapshot however deep the debt is. */
#define FLUSHED_MIN 16
#define RECORD_SIZE (RUBATO_SHORT_HEADER + sizeof(struct rubato_frequency_measured))

static u32 frequency_ring_size(const struct rubato_cpu_ring *ring)
{
	const struct rubato_geometry *geometry =
		&ring->trace->description.geometry[RUBATO_CHANNEL_FREQUENCY];

	return geometry->subbuf_size * geometry->subbuf_count;
}

/* Of bytes in the frequency ring. In this unit, no event earns only a fraction. */
static s64 price(const struct rubato_cpu_ring *ring, u32 bytes)
{
	return (s64)bytes * ring->ring.state.size;
}

static s64 credit_limit(const struct rubato_cpu_ring *ring)
{
	return price(ring, frequency_ring_size(ring) / 8);
}

static void earn(struct rubato_cpu_ring *ring)
{
	struct rubato_backlog *backlog = &ring->measured->backlog;
	u32 head = READ_ONCE(ring->ring.state.head);
	s64 earned = (s64)(head - backlog->head) * (frequency_ring_size(ring) / 4);

	backlog->head = head;
	backlog->credit = min(backlog->credit + earned, credit_limit(ring));
}

static void report(struct rubato_cpu_ring *ring, const struct rubato_reckoning *reckoning)
{
	struct rubato_frequency_measured measured = {
		.time = reckoning->time,
		.cpu = ring->cpu,
		.khz = rubato_reckoning_khz(reckoning),
		.since = reckoning->since,
		.busy_ns = min(reckoning->busy_ns, reckoning->time - reckoning->since),
	};

	rubato_frequency_report(ring->trace, RUBATO_ID_FREQUENCY_MEASURED, &measured,
				sizeof(measured));
}

static struct rubato_reckoning *item(struct rubato_backlog *backlog, u32 index)
{
	return &backlog->items[(backlog->first + index) % RUBATO_BACKLOG];
}

static struct rubato_reckoning take_oldest(struct rubato_backlog *backlog)
{
	struct rubato_reckoning oldest = *item(backlog, 0);

	backlog->first++;
	backlog->count--;
	return oldest;
}

static void merge_oldest(struct rubato_backlog *backlog)
{
	struct rubato_reckoning oldest = take_oldest(backlog);

	rubato_reckoning_extend(&oldest, item(backlog, 0));
	*item(backlog, 0) = oldest;
}

/* It pays for the anchors, headers and restatements that it brings with it too. */
static void report_oldest(struct rubato_cpu_ring *ring)
{
	struct rubato_cpu_ring *frequency = rubato_trace_ring(ring->trace, ring->cpu,
							      RUBATO_CHANNEL_FREQUENCY);
	struct rubato_backlog *backlog = &ring->measured->backlog;
	struct rubato_reckoning oldest = take_oldest(backlog);
	u32 head = READ_ONCE(frequency->ring.state.head);

	report(ring, &oldest);
	backlog->credit -= price(ring, READ_ONCE(frequency->ring.state.head) - head);
}

void rubato_backlog_init(struct rubato_cpu_ring *ring)
{
	ring->measured->backlog.credit = credit_limit(ring);
}

void rubato_backlog_add(struct rubato_cpu_ring *ring, const struct rubato_reckoning *reckoning)
{
	struct rubato_backlog *backlog = &ring->measured->backlog;

	if (!ring->ring.state.overwrites) {
		report(ring, reckoning);
		return;
	}
	if (backlog->count == RUBATO_BACKLOG)
		merge_oldest(backlog);
	*item(backlog, backlog->count++) = *reckoning;
	earn(ring);
	while (backlog->count && backlog->credit > 0)
		report_oldest(ring);
}

void rubato_backlog_flush(struct rubato_cpu_ring *ring)
{
	struct rubato_backlog *backlog = &ring->measured->backlog;

	earn(ring);
	while (backlog->count > FLUSHED_MIN &&
	       price(ring, backlog->count * RECORD_SIZE) > backlog->credit + credit_limit(ring))
		merge_oldest(backlog);
	while (backlog->count)
		report_oldest(ring);
}
