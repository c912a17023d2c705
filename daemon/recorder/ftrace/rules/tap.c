// SPDX-License-Identifier: MIT
#include "daemon/recorder/ftrace/rules/tap.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "consumer/base/array.h"
#include "consumer/base/cleanup.h"
#include "consumer/base/clock.h"

#define RING_MAX (4U << 20)
#define RING_MIN (256U << 10)
#define RINGS_MAX (128U << 20)
#define WATERMARK_SHARE 4
#define PEEKS 16

struct ring {
	struct perf_event_mmap_page *page; /* NULL while the CPU is offline or left out */
	int *events; /* the first owns the ring */
	size_t count;
	u64 life;
	u64 told; /* lost samples that it has given */
	u64 owed; /* those that were taken as untold, which the kernel has yet to tell */
};

struct tap {
	struct tap_config config;
	u32 ring_size;
	bool is_enabled;
	struct tapped {
		u32 value;
		const char *filter;
	} * tapped;
	size_t count;

	u64 offset; /* from its clock to CLOCK_BOOTTIME */
	u64 dry_until; /* no sample before this time is left */
	u64 now; /* a recent time */
	struct ring *held; /* has the last sample that was taken; or NULL */
	u32 held_size;
	struct sample sample;
	u64 unwrapped[(UINT16_MAX + 1) / sizeof(u64)];
	struct ring rings[]; /* by CPU */
};

struct tap *tap_new(const struct tap_config *config)
{
	struct tap *tap = calloc(1, sizeof(*tap) + config->cpus * sizeof(struct ring));
	u64 online = sysconf(_SC_NPROCESSORS_ONLN);

	if (!tap)
		return NULL;
	tap->config = *config;
	tap->ring_size = RING_MAX;
	while (tap->ring_size > RING_MIN && tap->ring_size * online > RINGS_MAX)
		tap->ring_size /= 2;
	return tap;
}

static void close_ring(struct tap *tap, struct ring *ring)
{
	if (ring->page) {
		epoll_ctl(tap->config.epoll, EPOLL_CTL_DEL, *ring->events, NULL);
		munmap(ring->page, getpagesize() + tap->ring_size);
	}
	while (ring->count)
		close(ring->events[--ring->count]);
	free(ring->events);
	*ring = (struct ring){ 0 };
}

void tap_free(struct tap *tap)
{
	if (!tap)
		return;
	for (u32 cpu = 0; cpu < tap->config.cpus; cpu++)
		close_ring(tap, &tap->rings[cpu]);
	free(tap->tapped);
	free(tap);
}

static int map_ring(struct tap *tap, struct ring *ring)
{
	struct epoll_event readable = { EPOLLIN };
	void *page = mmap(NULL, getpagesize() + tap->ring_size, PROT_READ | PROT_WRITE, MAP_SHARED,
			  *ring->events, 0);

	if (page == MAP_FAILED)
		return -errno;
	ring->page = page;
	return epoll_ctl(tap->config.epoll, EPOLL_CTL_ADD, *ring->events, &readable) ? -errno : 0;
}

static int open_next(struct tap *tap, u32 cpu)
{
	struct ring *ring = &tap->rings[cpu];
	const struct tapped *tapped = &tap->tapped[ring->count];
	const struct perf_request request = { tap->config.kind, cpu, tapped->value,
					      tap->config.stack_size,
					      tap->ring_size / WATERMARK_SHARE };
	int fd, ret;

	if (array_grow(&ring->events, ring->count, sizeof(fd)))
		return -ENOMEM;
	fd = perf_open(&request);
	if (fd < 0)
		return fd;
	ring->events[ring->count++] = fd;
	if (ring->page)
		ret = ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, *ring->events) ? -errno : 0;
	else
		ret = map_ring(tap, ring);
	if (!ret && tapped->filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, tapped->filter))
		ret = -errno;
	if (!ret && tap->is_enabled)
		ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
	return ret;
}

/* A CPU that is offline is left for later. */
static int complete_ring(struct tap *tap, u32 cpu)
{
	const struct cpu_list *only = tap->config.only;
	struct ring *ring = &tap->rings[cpu];
	int ret = 0;

	if (only && only->count && !cpu_list_has(only, cpu))
		return 0;
	if (!ring->count)
		ring->life = perf_cpu_life(cpu);
	while (!ret && ring->life && ring->count < tap->count)
		ret = open_next(tap, cpu);
	if (ret == -ENODEV)
		close_ring(tap, ring);
	return ret == -ENODEV ? 0 : ret;
}

int tap_add(struct tap *tap, u32 value, const char *filter)
{
	int ret = array_grow(&tap->tapped, tap->count, sizeof(*tap->tapped));

	if (ret)
		return ret;
	tap->tapped[tap->count++] = (struct tapped){ value, filter };
	for (u32 cpu = 0; !ret && cpu < tap->config.cpus; cpu++)
		ret = complete_ring(tap, cpu);
	if (!ret)
		return 0;
	tap->count--;
	for (struct ring *ring = tap->rings; ring < tap->rings + tap->config.cpus; ring++) {
		if (!tap->count)
			close_ring(tap, ring);
		else if (ring->count > tap->count)
			close(ring->events[--ring->count]);
	}
	return ret;
}

static void enable(struct tap *tap, bool enables)
{
	tap->is_enabled = enables;
	tap_tend(tap);
	for (struct ring *ring = tap->rings; ring < tap->rings + tap->config.cpus; ring++)
		for (size_t i = 0; i < ring->count; i++)
			ioctl(ring->events[i],
			      enables ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void tap_start(struct tap *tap)
{
	enable(tap, true);
}

void tap_stop(struct tap *tap)
{
	enable(tap, false);
}

/* The offset only grows, at a suspend. Each reading is a little short of it, so the most is best. */
static void measure_offset(struct tap *tap)
{
	for (int i = 0; i < 3; i++) {
		u64 boot = clock_ns(CLOCK_BOOTTIME);
		s64 offset = boot - clock_ns(CLOCK_MONOTONIC);

		if (offset > (s64)tap->offset)
			tap->offset = offset;
	}
}

/* Pairs with the kernel's perf_output_put_handle(). */
static u64 head_of(const struct ring *ring)
{
	return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
}

void tap_tend(struct tap *tap)
{
	if (tap->config.kind == PERF_TRACEPOINT)
		measure_offset(tap);
	for (u32 cpu = 0; cpu < tap->config.cpus; cpu++) {
		struct ring *ring = &tap->rings[cpu];

		if (ring->page && head_of(ring) == ring->page->data_tail &&
		    ring->life != perf_cpu_life(cpu))
			close_ring(tap, ring);
		if (!ring->page && complete_ring(tap, cpu))
			close_ring(tap, ring);
	}
}

/* Reading */

/* The start of each record that matters. */
union head {
	struct perf_event_header header;
	struct {
		struct perf_event_header header;
		u64 ip;
		s32 pid, tid;
		u64 time;
		u64 chain_count;
	} sample;
	struct {
		struct perf_event_header header;
		u64 id, count;
	} lost;
};

/* In one piece. */
static const union head *record_at(struct tap *tap, const struct ring *ring, u64 position)
{
	size_t at = position & (tap->ring_size - 1);
	const union head *head = (const void *)((u8 *)ring->page + ring->page->data_offset + at);

	if (at + head->header.size <= tap->ring_size)
		return head;
	perf_copy_out(ring->page, position, tap->unwrapped, head->header.size);
	return (const void *)tap->unwrapped;
}

static const struct sample *parse(struct tap *tap, u32 cpu, const union head *head)
{
	const u64 *at = (const u64 *)(&head->sample + 1);
	struct sample *sample = &tap->sample;

	*sample = (struct sample){ cpu,
				   head->sample.time + tap->offset,
				   .ip = head->sample.ip,
				   head->sample.pid,
				   head->sample.tid,
				   at,
				   head->sample.chain_count };
	at += sample->chain_count;
	if (tap->config.kind == PERF_TRACEPOINT) {
		memcpy(&sample->record_size, at, sizeof(u32));
		sample->record = (const u8 *)at + sizeof(u32);
		sample->tid = ((const struct kernel_common *)sample->record)->pid;
		at += (sizeof(u32) + sample->record_size) / sizeof(*at);
	}
	sample->abi = *at++;
	sample->registers = at;
	if (sample->abi)
		at += __builtin_popcountll(PERF_REGISTERS);
	/* The room, the bytes, and how many of them could be copied. */
	sample->stack = (const u8 *)(at + 1);
	sample->stack_size = *at ? at[1 + *at / sizeof(*at)] : 0;
	return sample;
}

/* A record that is no sample has no time, and comes at once. */
static u64 first_time(struct tap *tap, const struct ring *ring)
{
	union head head;

	if (!ring->page || head_of(ring) == ring->page->data_tail)
		return CLOCK_NEVER;
	perf_copy_out(ring->page, ring->page->data_tail, &head, sizeof(head));
	return head.header.type == PERF_RECORD_SAMPLE ? head.sample.time + tap->offset : 0;
}

/* Returns NULL for a record that is of no use. */
static const struct sample *take(struct tap *tap, u32 cpu)
{
	struct ring *ring = &tap->rings[cpu];
	const union head *head = record_at(tap, ring, ring->page->data_tail);
	u64 owed;

	tap->held = ring;
	tap->held_size = head->header.size;
	if (head->header.type == PERF_RECORD_SAMPLE)
		return parse(tap, cpu, head);
	if (head->header.type != PERF_RECORD_LOST)
		return NULL;
	owed = MIN(ring->owed, head->lost.count);
	ring->owed -= owed;
	tap->sample = (struct sample){ cpu, .lost = head->lost.count - owed };
	ring->told += tap->sample.lost;
	return tap->sample.lost ? &tap->sample : NULL;
}

/* Pairs with the kernel's perf_output_begin(). */
static void give_back(struct tap *tap)
{
	struct ring *ring = TAKE(tap->held);

	if (ring)
		__atomic_store_n(&ring->page->data_tail, ring->page->data_tail + tap->held_size,
				 __ATOMIC_RELEASE);
}

const struct sample *tap_next(struct tap *tap, u64 until)
{
	const struct sample *sample = NULL;

	while (!sample && until >= tap->dry_until) {
		u64 earliest = CLOCK_NEVER;
		u32 first = 0;

		give_back(tap);
		/* What is written after the rings have been looked at is later than this. */
		if (until >= tap->now)
			tap->now = clock_ns(CLOCK_BOOTTIME);
		for (u32 cpu = 0; cpu < tap->config.cpus; cpu++) {
			u64 time = first_time(tap, &tap->rings[cpu]);

			if (time < earliest) {
				earliest = time;
				first = cpu;
			}
		}
		if (earliest > until) {
			tap->dry_until = MIN(earliest, tap->now);
			return NULL;
		}
		sample = take(tap, first);
	}
	return sample;
}

const struct sample *tap_peek(struct tap *tap, u32 cpu, u16 type, s32 tid)
{
	const struct ring *ring = &tap->rings[cpu];
	u64 position = ring->page ? ring->page->data_tail : 0;

	for (int i = 0; ring->page && i < PEEKS && position != head_of(ring); i++) {
		const union head *head = record_at(tap, ring, position);
		const struct sample *sample;

		if (head->header.type != PERF_RECORD_SAMPLE)
			break;
		sample = parse(tap, cpu, head);
		if (sample->record && sample->tid == tid && sample_type(sample) == type)
			return sample;
		position += head->header.size;
	}
	return NULL;
}

u64 tap_take_untold(struct tap *tap, u32 cpu)
{
	struct ring *ring = &tap->rings[cpu];
	u64 lost = 0, untold;

	for (size_t i = 0; i < ring->count; i++) {
		u64 values[2];

		if (read(ring->events[i], values, sizeof(values)) == sizeof(values))
			lost += values[1];
	}
	untold = lost > ring->told ? lost - ring->told : 0;
	ring->told += untold;
	ring->owed += untold;
	return untold;
}
