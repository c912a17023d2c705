// SPDX-License-Identifier: GPL-2.0-only
/* Fast probes for block requests, and for the bios that they are made of. */
#include "kmod/probes/probe.h"

#ifdef CONFIG_BLOCK
#include <linux/blk-mq.h>
#include <linux/blktrace_api.h>
#include <linux/hash.h>
#include <linux/pid_namespace.h>
#include <trace/events/block.h>

/* Above what any kernel's blk_fill_rwbs() writes. */
#define RWBS_SIZE 16
/* Of what comes before it in a payload. */
#define FIXED_MAX 24

/*
 * Any task may issue a request, so a trigger must remember who queued its data. A word has that
 * task's tid, and above it more bits of the hash. It is kept only while a trigger watches.
 */
#define TID_BITS 22
#define TID_MASK (BIT(TID_BITS) - 1)
static u32 submitters[4096];
static_assert(PID_MAX_LIMIT <= BIT(TID_BITS));

/* The parts of a bio that is split share its vector. A flush has only its disk to go by. */
static u32 hash_of(const struct bio *bio, const struct gendisk *disk)
{
	if (bio && bio->bi_io_vec)
		return hash_ptr(bio->bi_io_vec, 32);
	return hash_ptr(disk, 32);
}

static void remember_submitter(u32 hash)
{
	WRITE_ONCE(submitters[hash % ARRAY_SIZE(submitters)], (hash & ~TID_MASK) | current->pid);
}

/* Under RCU. NULL if it is not known. */
static const struct task_struct *submitter_of(struct request *request)
{
	u32 hash = hash_of(request->bio, request->q->disk);
	u32 word = READ_ONCE(submitters[hash % ARRAY_SIZE(submitters)]);

	if (blk_rq_is_passthrough(request) || (word ^ hash) & ~TID_MASK)
		return NULL;
	return pid_task(find_pid_ns(word & TID_MASK, &init_pid_ns), PIDTYPE_PID);
}

static noinline void write_watched(const struct rubato_event *event, const char *payload, u32 size,
				   const struct rubato_span_hint *hint)
{
	const char *rwbs = payload + size;
	struct rubato_record record = { event->id, size, payload, rwbs, strlen(rwbs), hint };

	preempt_disable_notrace();
	rubato_event_submit(event, &record, 1, NULL);
	preempt_enable_notrace();
}

/* Only triggers need the hint, and the way that it takes costs more. */
static __always_inline void write_event(const struct rubato_event *event, const void *data,
					u32 size, blk_opf_t flags,
					const struct rubato_span_hint *hint)
{
	char payload[FIXED_MAX + RWBS_SIZE];
	u32 length = 0;

	BUILD_BUG_ON(size > FIXED_MAX);
	memcpy(payload, data, size);
	blk_fill_rwbs(payload + size, flags);
	if (event->watch) {
		write_watched(event, payload, size, hint);
		return;
	}
	while (payload[size + length++])
		continue;
	rubato_event_write(event, payload, size + length, NULL, false);
}

static u32 device_of(const struct request *request)
{
	return request->q->disk ? disk_devt(request->q->disk) : 0;
}

static void on_issue(void *data, struct request *request)
{
	const struct rubato_event *event = data;
	struct rubato_span_hint hint = { .object = request };
	struct rubato_block_rq_issue issue = {
		.dev = device_of(request),
		.sector = blk_rq_trace_sector(request),
		.nr_sector = blk_rq_trace_nr_sectors(request),
		.bytes = blk_rq_bytes(request),
	};

	rcu_read_lock();
	if (event->watch)
		hint.waiter = submitter_of(request);
	write_event(event, &issue, sizeof(issue), request->cmd_flags, &hint);
	rcu_read_unlock();
}

static void on_complete(void *event, struct request *request, blk_status_t status,
			unsigned int bytes)
{
	struct rubato_span_hint hint = { .object = bytes < blk_rq_bytes(request) ? NULL : request };
	struct rubato_block_complete complete = {
		.dev = device_of(request),
		.sector = blk_rq_pos(request),
		.nr_sector = bytes >> SECTOR_SHIFT,
		.error = blk_status_to_errno(status),
	};

	write_event(event, &complete, sizeof(complete), request->cmd_flags, &hint);
}

/* A bio is a span of its own only on a device that makes no requests. */
static const void *span_object(const struct bio *bio)
{
	return queue_is_mq(bio->bi_bdev->bd_disk->queue) ? NULL : bio;
}

static void on_bio_queue(void *data, struct bio *bio)
{
	const struct rubato_event *event = data;
	const struct gendisk *disk = bio->bi_bdev->bd_disk;
	struct rubato_span_hint hint = { 0 };
	struct rubato_block_bio_queue queue = {
		.dev = bio_dev(bio),
		.sector = bio->bi_iter.bi_sector,
		.nr_sector = bio_sectors(bio),
	};

	if (event->watch) {
		hint.object = span_object(bio);
		remember_submitter(hash_of(bio, disk));
		if (op_is_flush(bio->bi_opf))
			remember_submitter(hash_of(NULL, disk));
	}
	write_event(event, &queue, sizeof(queue), bio->bi_opf, &hint);
}

static void on_bio_complete(void *event, struct request_queue *queue, struct bio *bio)
{
	struct rubato_span_hint hint = { .object = span_object(bio) };
	struct rubato_block_complete complete = {
		.dev = bio_dev(bio),
		.sector = bio->bi_iter.bi_sector,
		.nr_sector = bio_sectors(bio),
		.error = blk_status_to_errno(bio->bi_status),
	};

	write_event(event, &complete, sizeof(complete), bio->bi_opf, &hint);
}
#endif

const struct rubato_probe rubato_block_probes[] = {
#ifdef CONFIG_BLOCK
	RUBATO_PROBE(block_rq_issue, on_issue),
	RUBATO_PROBE(block_rq_complete, on_complete),
	RUBATO_PROBE(block_bio_queue, on_bio_queue),
	RUBATO_PROBE(block_bio_complete, on_bio_complete),
#endif
	{}
};
