// SPDX-License-Identifier: MIT
/*
 * The stored memory is cut into units of equal size. A unit owns the matches that start in it, and
 * reads on past its end as far as one can reach.
 */
#include "consumer/read/scan/dump_search.h"

#include <stdint.h>
#include <sys/param.h>

#define UNIT_SIZE (2U << 20)
/* A unit that is mapped is larger, to spread the cost of that. The threads share this much. */
#define MAPPED_MAX (64U << 20)
/* Large enough to hide the system call, and small enough to be scanned from the cache. */
#define CHUNK_SIZE (128U << 10)

struct plan {
	struct dump_search *search;
	const struct extents *extents;
	const struct scanner *scanner;
	u64 unit_size;
	u64 *bounds; /* unit N runs from bounds[N] to bounds[N + 1] */
};

struct worker {
	const struct plan *plan;
	struct dump_reader *reader;
	struct pool_output *output;
	u64 end; /* of the unit */
	struct haystack pending; /* read, and not yet scanned */
	u64 matches, cut_off, damaged;
	/* The end of the last chunk, then the next chunk. */
	u8 buffer[NEEDLE_SIZE_MAX + CHUNK_SIZE] __attribute__((aligned(4096)));
};

static int found(void *context, size_t offset, size_t needle)
{
	struct worker *worker = context;
	const struct dump_search *search = worker->plan->search;
	struct dump_match match = {
		.address = worker->pending.address + offset,
		.needle = needle,
		.bytes = worker->pending.data + offset,
	};

	worker->matches++;
	return search->found ? search->found(search->context, &match, worker->output) : 0;
}

static struct haystack nothing_at(const struct worker *worker, u64 address)
{
	return (struct haystack){ .data = worker->buffer + NEEDLE_SIZE_MAX, .address = address };
}

/* Leaves pending the last `keep` bytes, where a match may start that needs the next chunk. */
static int scan_pending(struct worker *worker, size_t keep)
{
	struct haystack *pending = &worker->pending;
	size_t done = pending->size - keep;
	int ret;

	pending->starts = MIN(done, worker->end - MIN(worker->end, pending->address));
	ret = scanner_scan(worker->plan->scanner, pending, found, worker);
	pending->data = memmove(worker->buffer + NEEDLE_SIZE_MAX - keep, pending->data + done,
				keep);
	pending->address += done;
	pending->size = keep;
	return ret;
}

static int skip_to(struct worker *worker, u64 address)
{
	int ret = scan_pending(worker, 0);

	worker->pending.address = address;
	return ret;
}

static int read_chunk(struct worker *worker, u64 at, u64 until)
{
	struct haystack *pending = &worker->pending;
	u8 *tail = worker->buffer + (pending->data - worker->buffer) + pending->size;
	size_t room = worker->buffer + sizeof(worker->buffer) - tail;
	ssize_t got = dump_read_some(worker->reader, worker->plan->search->space, at, tail,
				     MIN(room, until - at));

	if (got < 0) {
		u64 next = at + MIN(DUMP_PAGE_MIN - at % DUMP_PAGE_MIN, until - at);

		if (at < worker->end)
			*(got == -ENODATA ? &worker->cut_off :
					    &worker->damaged) += MIN(next, worker->end) - at;
		return skip_to(worker, next);
	}
	pending->size += got;
	return got < room ? 0 : scan_pending(worker, scanner_reach(worker->plan->scanner) - 1);
}

/* Scans all of a view but its end, where a match may run on into the next extent. */
static int scan_in_place(struct worker *worker, const u8 *data, size_t size)
{
	struct haystack *pending = &worker->pending;
	size_t starts = size - (scanner_reach(worker->plan->scanner) - 1);
	int ret;

	*pending = (struct haystack){ data, size, starts, pending->address };
	ret = scanner_scan(worker->plan->scanner, pending, found, worker);
	*pending = nothing_at(worker, pending->address + starts);
	return ret;
}

static int advance(struct worker *worker, u64 at, u64 until)
{
	const u8 *data;
	size_t size;

	if (!worker->pending.size) {
		size = dump_view(worker->reader, worker->plan->search->space, at, until - at,
				 &data);
		if (size)
			return scan_in_place(worker, data, size);
	}
	return read_chunk(worker, at, until);
}

static int search_unit(void *state, u64 unit, struct pool_output *output)
{
	struct worker *worker = state;
	const struct plan *plan = worker->plan;
	u64 end = plan->bounds[unit + 1];
	u64 limit = end + MIN(scanner_reach(plan->scanner) - 1, UINT64_MAX - end);
	int ret = 0;

	worker->output = output;
	worker->end = end;
	worker->pending = nothing_at(worker, plan->bounds[unit]);
	while (!ret) {
		u64 at = worker->pending.address + worker->pending.size;
		const struct extent *extent = extents_from(plan->extents, at);

		if (!extent || MAX(at, extent->start) >= limit)
			return scan_pending(worker, 0);
		if (at < extent->start)
			ret = skip_to(worker, extent->start);
		else
			ret = advance(worker, at, MIN(extent->end, limit));
	}
	return ret;
}

static int enter(void *context, void **state)
{
	const struct plan *plan = context;
	struct worker *worker = aligned_alloc(__alignof__(*worker), sizeof(*worker));

	if (!worker)
		return -ENOMEM;
	memset(worker, 0, offsetof(struct worker, buffer));
	worker->plan = plan;
	if (dump_reader_new(plan->search->dump, &worker->reader)) {
		free(worker);
		return -ENOMEM;
	}
	*state = worker;
	return 0;
}

static void leave(void *context, void *state)
{
	struct worker *worker = state;
	struct dump_search *search = worker->plan->search;

	__atomic_add_fetch(&search->matches, worker->matches, __ATOMIC_RELAXED);
	__atomic_add_fetch(&search->cut_off, worker->cut_off, __ATOMIC_RELAXED);
	__atomic_add_fetch(&search->damaged, worker->damaged, __ATOMIC_RELAXED);
	dump_reader_free(worker->reader);
	free(worker);
}

static int emit(void *context, const void *data, size_t size)
{
	const struct plan *plan = context;

	return plan->search->emit(plan->search->context, data, size);
}

static u64 cut_units(struct plan *plan)
{
	const struct address_range *range = &plan->search->range;
	u64 units = 0, total = 0;

	for (const struct extent *extent = extents_from(plan->extents, range->start);
	     extent && extent->start < range->end; extent = extents_next(plan->extents, extent)) {
		u64 start = MAX(extent->start, range->start);
		u64 size = MIN(extent->end, range->end) - start;

		for (; units * plan->unit_size < total + size; units++)
			plan->bounds[units] = start + (units * plan->unit_size - total);
		total += size;
	}
	plan->bounds[units] = range->end;
	plan->search->searched = total;
	return units;
}

int dump_search_run(struct dump_search *search)
{
	CLEANUP(scanner_free) struct scanner *scanner = NULL;
	CLEANUP(free) u64 *bounds = NULL;
	struct plan plan = { search, dump_extents(search->dump, search->space) };
	struct pool_job job = {
		.threads = search->threads,
		.context = &plan,
		.enter = enter,
		.leave = leave,
		.work = search_unit,
		.emit = emit,
	};
	int ret = scanner_new(search->needles, search->needle_count, SCANNER_BEST, &scanner);
	u64 most;

	if (ret)
		return ret;
	plan.unit_size = dump_has_views(search->dump) ?
				 MAPPED_MAX / MAX(pool_threads(job.threads), 2) :
				 UNIT_SIZE;
	most = extents_size(plan.extents) / plan.unit_size + 2;
	bounds = most == (size_t)most ? calloc(most, sizeof(*bounds)) : NULL;
	if (!bounds)
		return -ENOMEM;
	plan.scanner = scanner;
	plan.bounds = bounds;
	search->matches = search->cut_off = search->damaged = 0;
	job.units = cut_units(&plan);
	return pool_run(&job);
}
