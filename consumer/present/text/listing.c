// SPDX-License-Identifier: MIT
#include "consumer/present/text/listing.h"

#include <stdint.h>
#include <sys/param.h>

#include "consumer/analysis/search/event_match.h"
#include "consumer/analysis/search/slices.h"
#include "consumer/base/pool.h"

#define BATCH_SIZE (32U << 10)

/* What workers hand on: this, and then lines, or a damage's message with its NUL. */
struct frame {
	u32 size;
	u32 is_damage;
};

struct plan {
	struct listing *listing;
	struct slices slices;
};

struct worker {
	const struct plan *plan;
	struct rubato_selection selection; /* the listing's, but ending with the slice */
	struct rubato_reader *reader;
	struct printer *printer;
	struct outbuf batch; /* starts with room for its frame */
	u64 events;
};

static void free_worker(struct worker *worker)
{
	rubato_reader_free(worker->reader);
	printer_free(worker->printer);
	outbuf_release(&worker->batch);
	free(worker);
}

static int enter(void *context, void **state)
{
	const struct plan *plan = context;
	const struct listing *listing = plan->listing;
	struct worker *worker = malloc(sizeof(*worker));

	if (!worker)
		return -ENOMEM;
	*worker = (struct worker){ plan, *listing->selection, .batch = { .fd = -1 } };
	worker->printer = printer_new(listing->format, &worker->batch);
	if (!worker->printer || !outbuf_reserve(&worker->batch, sizeof(struct frame)) ||
	    rubato_reader_new(listing->trace, &worker->selection, &worker->reader)) {
		free_worker(worker);
		return -ENOMEM;
	}
	worker->batch.length = sizeof(struct frame);
	*state = worker;
	return 0;
}

static void leave(void *context, void *state)
{
	struct worker *worker = state;

	__atomic_add_fetch(&worker->plan->listing->events, worker->events, __ATOMIC_RELAXED);
	free_worker(worker);
}

static int hand_on(struct worker *worker, bool is_damage, struct pool_output *output)
{
	struct outbuf *batch = &worker->batch;
	struct frame frame = { batch->length - sizeof(frame), is_damage };

	memcpy(batch->data, &frame, sizeof(frame));
	batch->length = sizeof(frame);
	return frame.size ? pool_write(output, batch->data, sizeof(frame) + frame.size) : 0;
}

static int hand_on_damage(struct worker *worker, const char *message, struct pool_output *output)
{
	int ret = hand_on(worker, false, output);
	char *to = outbuf_reserve(&worker->batch, strlen(message) + 1);

	if (ret || !to)
		return ret ?: -ENOMEM;
	outbuf_commit(&worker->batch, stpcpy(to, message) + 1);
	return hand_on(worker, true, output);
}

static int take(struct worker *worker, const struct rubato_item *item, struct pool_output *output)
{
	const struct listing *listing = worker->plan->listing;
	int ret;

	if (unlikely(item->kind == RUBATO_ITEM_DAMAGE))
		return hand_on_damage(worker, item->message, output);
	if (listing->needle_count && (item->kind != RUBATO_ITEM_EVENT ||
				      !event_holds(item, listing->needles, listing->needle_count)))
		return 0;
	/* A path that came too late for its event is a line, but a match only for a search. */
	if (item->kind == RUBATO_ITEM_EVENT)
		worker->events += listing->needle_count ||
				  item->type->class->id != RUBATO_ID_LATE_PATH;
	if (!listing->output)
		return 0;
	ret = printer_put(worker->printer, item);
	return ret || worker->batch.length < BATCH_SIZE ? ret : hand_on(worker, false, output);
}

static int list_slice(void *state, u64 slice, struct pool_output *output)
{
	struct worker *worker = state;
	const struct slices *slices = &worker->plan->slices;
	const struct rubato_selection *whole = worker->plan->listing->selection;
	u64 first_time, last_time;
	const struct rubato_item *item;
	int ret;

	slices_narrow(slices, slice, whole, &worker->selection, &first_time, &last_time);
	ret = rubato_reader_seek(worker->reader, first_time);
	while (!ret && (ret = rubato_reader_next(worker->reader, &item)) > 0) {
		/* Readers on both sides of a boundary tell of the losses and damage near it. */
		bool ours = item->stamp.time >= first_time && item->stamp.time <= last_time;

		ret = ours ? take(worker, item, output) : 0;
	}
	return ret ?: hand_on(worker, false, output);
}

static int emit(void *context, const void *data, size_t size)
{
	const struct listing *listing = ((struct plan *)context)->listing;
	struct outbuf *output = listing->output;
	struct frame frame;

	for (const char *at = data, *end = at + size; at < end; at += frame.size) {
		char *to;

		memcpy(&frame, at, sizeof(frame));
		at += sizeof(frame);
		if (frame.is_damage) {
			if (output && outbuf_flush(output))
				break;
			listing->warn(listing->context, at);
		} else if (output && (to = outbuf_reserve(output, frame.size))) {
			outbuf_commit(output, put_bytes(to, at, frame.size));
		}
	}
	return output ? outbuf_flush(output) : 0;
}

static int begin(const struct listing *listing)
{
	CLEANUP(printer_free)
	struct printer *printer = printer_new(listing->format, listing->output);

	return printer ? printer_begin(printer) ?: outbuf_flush(listing->output) : -ENOMEM;
}

int listing_run(struct listing *listing)
{
	struct plan plan = { listing };
	struct pool_job job = {
		.context = &plan,
		.enter = enter,
		.leave = leave,
		.work = list_slice,
		.emit = emit,
	};
	int ret = listing->output ? begin(listing) : 0;

	ret = ret ?: slices_cut(&plan.slices, listing->trace, listing->selection);
	if (ret)
		return ret;
	listing->events = 0;
	job.units = plan.slices.count;
	job.threads = MIN(pool_threads(listing->threads), plan.slices.readers_max);
	ret = pool_run(&job);
	free(plan.slices.starts);
	return ret;
}
