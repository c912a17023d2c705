// SPDX-License-Identifier: MIT
#include "daemon/trace/names/feed.h"

#include <limits.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/sysmacros.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/clock.h"
#include "daemon/base/perf.h"

#define RING_SIZE (256 << 10)
#define CHECK_NS (NS_PER_SECOND / 20)
#define CHECK_NS_PER_CPU (NS_PER_SECOND / 1000)

/* As perf_event_open(2) has them. Each ends with its time. */
union record {
	struct perf_event_header header;
	struct {
		struct perf_event_header header;
		s32 pid, parent_pid;
	} task; /* FORK and EXIT; COMM starts with `pid` too */
	struct {
		struct perf_event_header header;
		s32 pid, tid;
		u64 start, size, offset;
		u32 major, minor;
		u64 inode, generation;
		u32 protection, flags;
		char path[PATH_MAX + 2 * sizeof(u64)];
	} map;
	struct {
		struct perf_event_header header;
		u64 start;
		u32 size;
		u16 type, flags;
		char name[PATH_MAX];
	} code;
};

struct ring {
	struct perf_event_mmap_page *page; /* NULL while the CPU is offline */
	int fd;
	u64 life; /* see perf_cpu_life() */
	u64 last_time;
	bool filled;
};

struct feed {
	int epoll;
	int handicap;
	u64 checked_at;
	u32 count;
	struct ring rings[]; /* by CPU */
};

static size_t mapped_size(void)
{
	return getpagesize() + RING_SIZE;
}

static int open_ring(struct feed *feed, u32 cpu)
{
	/* It wakes us at once: the way to a file may go with its process. */
	const struct perf_request request = { PERF_MAPPINGS, cpu, .watermark = 1 };
	CLEANUP(close) int fd = perf_open(&request);
	struct ring *ring = &feed->rings[cpu];
	void *page;

	if (fd < 0)
		return fd == -ENODEV ? 0 : fd;
	page = mmap(NULL, mapped_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED)
		return -errno;
	ring->page = page;
	ring->fd = TAKE_FD(fd);
	if (epoll_ctl(feed->epoll, EPOLL_CTL_ADD, ring->fd, &(struct epoll_event){ EPOLLIN }))
		return -errno;
	return 0;
}

static void close_ring(struct feed *feed, struct ring *ring)
{
	if (!ring->page)
		return;
	epoll_ctl(feed->epoll, EPOLL_CTL_DEL, ring->fd, NULL);
	munmap(TAKE(ring->page), mapped_size());
	close(ring->fd);
}

struct feed *feed_new(u32 cpus, int epoll)
{
	struct feed *feed = calloc(1, sizeof(*feed) + cpus * sizeof(*feed->rings));

	if (!feed)
		return NULL;
	feed->epoll = epoll;
	feed->count = cpus;
	feed->checked_at = clock_ns(CLOCK_BOOTTIME);
	for (u32 cpu = 0; cpu < cpus && !feed->handicap; cpu++) {
		feed->rings[cpu].life = perf_cpu_life(cpu);
		feed->handicap = open_ring(feed, cpu);
	}
	return feed;
}

void feed_free(struct feed *feed)
{
	for (u32 cpu = 0; feed && cpu < feed->count; cpu++)
		close_ring(feed, &feed->rings[cpu]);
	free(feed);
}

int feed_handicap(const struct feed *feed)
{
	return feed->handicap;
}

/* Returns since when a CPU may have run without a ring. */
static u64 check_cpus(struct feed *feed, u64 now)
{
	u64 blind = CLOCK_NEVER;

	if (feed->handicap || now - feed->checked_at < CHECK_NS + feed->count * CHECK_NS_PER_CPU)
		return blind;
	for (u32 cpu = 0; cpu < feed->count; cpu++) {
		struct ring *ring = &feed->rings[cpu];
		u64 life = perf_cpu_life(cpu);

		if (life == ring->life)
			continue;
		close_ring(feed, ring);
		/* The folder comes a little before the CPU takes events. */
		if (life && !open_ring(feed, cpu) && !ring->page)
			continue;
		ring->life = life;
		blind = feed->checked_at;
	}
	feed->checked_at = now;
	return blind;
}

/* Of the ring's first record, or CLOCK_NEVER. */
static u64 first_time(struct ring *ring, struct perf_event_header *header)
{
	const struct perf_event_mmap_page *page = ring->page;
	u64 head, time;

	if (!page)
		return CLOCK_NEVER;
	/* Pairs with the kernel's perf_output_put_handle(). */
	head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
	if (head == page->data_tail)
		return CLOCK_NEVER;
	/* The kernel would tell of a loss only with the next record, which may be long in coming. */
	if (!ring->filled && head - page->data_tail > RING_SIZE - sizeof(union record)) {
		ring->filled = true;
		perf_copy_out(page, head - sizeof(time), &ring->last_time, sizeof(time));
	}
	perf_copy_out(page, page->data_tail, header, sizeof(*header));
	perf_copy_out(page, page->data_tail + header->size - sizeof(time), &time, sizeof(time));
	return time;
}

/* Takes the earliest of all CPUs up to `now`, and returns its time; or CLOCK_NEVER. */
static u64 take_record(struct feed *feed, u64 now, union record *record)
{
	struct perf_event_mmap_page *first = NULL;
	struct perf_event_header header;

	for (u32 cpu = 0; cpu < feed->count; cpu++) {
		u64 time = first_time(&feed->rings[cpu], &header);

		if (time > now)
			continue;
		now = time;
		first = feed->rings[cpu].page;
		record->header = header;
	}
	if (!first)
		return CLOCK_NEVER;
	perf_copy_out(first, first->data_tail, record, MIN(record->header.size, sizeof(*record)));
	/* Pairs with the kernel's perf_output_begin(). */
	__atomic_store_n(&first->data_tail, first->data_tail + record->header.size,
			 __ATOMIC_RELEASE);
	return now;
}

static bool translate(const union record *record, struct change *change)
{
	change->pid = record->task.pid;
	switch (record->header.type) {
	case PERF_RECORD_MMAP2:
		change->kind = CHANGE_MAP;
		change->area = (struct area){
			.start = record->map.start,
			.size = record->map.size,
			.offset = record->map.inode ? record->map.offset : 0,
			.device = makedev(record->map.major, record->map.minor),
			.inode = record->map.inode,
			.path = record->map.path,
		};
		break;
	case PERF_RECORD_FORK:
		change->kind = CHANGE_FORK;
		change->parent = record->task.parent_pid;
		return change->pid > 0 && change->pid != change->parent;
	case PERF_RECORD_COMM:
		change->kind = CHANGE_EXEC;
		return change->pid > 0 && record->header.misc & PERF_RECORD_MISC_COMM_EXEC;
	case PERF_RECORD_EXIT:
		change->kind = CHANGE_EXIT;
		break;
	case PERF_RECORD_KSYMBOL:
		change->kind = CHANGE_KERNEL_CODE;
		change->area = (struct area){ record->code.start, record->code.size,
					      .path = record->code.name };
		return record->code.type == PERF_RECORD_KSYMBOL_TYPE_BPF;
	default:
		return false;
	}
	/* A process outside our namespace has no number. */
	return change->pid > 0;
}

/* Only up to its start: what comes meanwhile may follow from a record that was not yet seen. */
u64 feed_read(struct feed *feed, feed_apply *apply, void *context)
{
	u64 now = clock_ns(CLOCK_BOOTTIME), blind = CLOCK_NEVER, replaced;
	struct change change;
	union record record;

	while ((change.time = take_record(feed, now, &record)) != CLOCK_NEVER)
		if (translate(&record, &change))
			apply(context, &change);
	for (struct ring *ring = feed->rings; ring < feed->rings + feed->count; ring++) {
		if (ring->filled)
			blind = MIN(blind, ring->last_time);
		ring->filled = false;
	}
	replaced = check_cpus(feed, now);
	return MIN(blind, replaced);
}
