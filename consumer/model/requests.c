// SPDX-License-Identifier: MIT
/*
 * Block requests. A task queues bios. Most disks merge and split those into requests, which any
 * task may issue: such a request lasts from its last issue until all of it has completed, and is of
 * the task that queued its first bio. On other devices, such as device-mapper's, a bio is a request.
 */
#include "consumer/model/parts.h"
#include "consumer/model/pending.h"

#define SECTOR_SIZE 512
/* A wakeup that comes later than this after a request's completion is not its doing. */
#define COMPLETION_NS (5 * MS)
#define ASYNC_CALLS " io_getevents io_pgetevents io_pgetevents_time64 io_uring_enter "

struct io {
	s64 dev;
	s64 sector;
	s64 nr_sector;
	s64 new_sector;
	s64 bytes;
	s64 error;
	struct field_value rwbs;
};

#define COMMON_FIELDS NUMBER_FIELD(io, dev), NUMBER_FIELD(io, sector), TEXT_FIELD(io, rwbs)

static const struct event_field io_fields[] = {
	COMMON_FIELDS,
	NUMBER_FIELD(io, nr_sector),
	OPTIONAL_FIELD(io, bytes),
	OPTIONAL_FIELD(io, error),
	{ 0 },
};
static const struct event_field split_fields[] = {
	COMMON_FIELDS,
	NUMBER_FIELD(io, new_sector),
	{ 0 },
};

/* An F in front of another operation asks for a flush before that, and one behind it for one after. */
static enum io_kind kind_of(struct field_value flags, bool has_sectors)
{
	char rwbs[3] = "";

	memcpy(rwbs, flags.data, MIN(flags.length, 2));
	switch (rwbs[*rwbs == 'F']) {
	case 'R':
		return IO_READ;
	case 'W':
		return has_sectors ? IO_WRITE : IO_EMPTY_WRITE;
	case 'D':
		return IO_DISCARD;
	default:
		return *rwbs == 'F' && !has_sectors ? IO_FLUSH : IO_OTHER;
	}
}

/* As in the kernel's statistics, whatever else is sent to sectors is a write. */
static const char *operation_of(const struct io_place *place)
{
	static const char *const names[] = {
		[IO_READ] = "read",	  [IO_WRITE] = "write", [IO_EMPTY_WRITE] = "write",
		[IO_DISCARD] = "discard", [IO_FLUSH] = "flush", [IO_OTHER] = "command",
	};

	if (place->kind == IO_OTHER && place->end != place->sector && place->sector != UINT64_MAX)
		return "write";
	return names[place->kind];
}

/* Returns false if memory is short. */
static bool locate(struct requests *requests, const struct io *io, enum io_stage stage,
		   struct io_place *place)
{
	*place = (struct io_place){
		.disk = disk_get(requests, io->dev),
		.stage = stage,
		.kind = kind_of(io->rwbs, io->nr_sector),
		.sector = io->sector,
		.end = (u64)io->sector + io->nr_sector,
	};
	return place->disk;
}

/* Where a disk's bios wait. Passthrough commands wait there too, although they are no bios. */
static struct io_place queue_of(struct io_place place)
{
	place.disk = place.disk->front;
	place.stage = IO_QUEUED;
	return place;
}

static u32 bytes_of(const struct io_place *place)
{
	return (place->end - place->sector) * SECTOR_SIZE;
}

static void advance(struct requests *requests, struct pending *pending, u64 sector)
{
	struct io_place rest = pending->place;

	rest.sector = sector;
	pending_move(requests, pending, rest);
}

/* Beginnings */

/* It takes over the hold on `actor`. */
static struct pending *begin(struct requests *requests, const struct event *event,
			     const struct io_place *place, struct actor *actor)
{
	struct pending *pending = pending_add(requests, place, event->time);
	struct model *model = requests->model;

	if (!pending)
		return NULL;
	pending->request = (struct request){
		.when = when_from(event),
		.actor = actor,
		.transfer = { .operation = model_string(model, operation_of(place)),
			      .device = place->disk->device,
			      .bytes = bytes_of(place) },
		.front = place->disk->front->device,
		.parts = 1,
	};
	span_begin(model, 1U << SPAN_BLOCK, &pending->begin, event, actor);
	return pending;
}

static void on_bio_queue(void *self, const struct event *event, const void *fields)
{
	const struct io *io = fields;
	struct requests *requests = self;
	struct pending *pending;
	struct io_place place;
	bool reads_data;

	if (!locate(requests, io, IO_QUEUED, &place))
		return;
	if (memchr(io->rwbs.data, 'F', io->rwbs.length)) {
		actor_drop(requests->model, place.disk->flusher);
		place.disk->flusher = actor_hold(event->actor);
	}
	pending = begin(requests, event, &place, actor_hold(event->actor));
	reads_data = place.kind == IO_READ && !memchr(io->rwbs.data, 'M', io->rwbs.length);
	if (MODEL_EXPLAINS && pending)
		pending->request.transfer.reason =
			reasons_of_bio(requests->model, event, reads_data ? bytes_of(&place) : 0);
}

/* Where no bio is seen, this tells whose a request is that cannot be issued at once. */
static void on_insert(void *self, const struct event *event, const void *fields)
{
	struct requests *requests = self;
	const struct pending *queued;
	struct io_place place;

	if (!locate(requests, fields, IO_QUEUED, &place) || place.kind == IO_FLUSH)
		return;
	if (requests->has_bios && (place.kind != IO_OTHER || place.end))
		return;
	place = queue_of(place);
	place.disk->makes_requests = true;
	queued = pending_find(requests, &place);
	if (!queued || !queued->requeued)
		begin(requests, event, &place, actor_hold(event->actor));
}

static void split(struct requests *requests, struct pending *whole, u64 sector, u64 time)
{
	const struct kept_event *kept = whole->begin;
	struct io_place place = whole->place;
	struct request request = whole->request;
	size_t kept_size = kept ? sizeof(*kept) + kept->capacity : 0;
	struct kept_event *copy = kept ? model_alloc(requests->model, kept_size) : NULL;
	struct pending *rest;

	if (copy)
		memcpy(copy, kept, kept_size);
	place.sector = sector;
	whole->place.end = sector;
	whole->request.transfer.bytes -= bytes_of(&place);
	rest = pending_add(requests, &place, time);
	if (!rest) {
		free(copy);
		return;
	}
	rest->request = request;
	rest->request.transfer.bytes = bytes_of(&place);
	rest->request.parts = 1;
	rest->begin = copy;
	actor_hold(request.actor);
}

static void on_split(void *self, const struct event *event, const void *fields)
{
	const struct io *io = fields;
	const struct io cut = { io->dev, io->new_sector, .nr_sector = 1, .rwbs = io->rwbs };
	struct requests *requests = self;
	struct pending *whole;
	struct io_place place;

	if (!locate(requests, &cut, IO_QUEUED, &place))
		return;
	place = queue_of(place);
	place.end = place.sector;
	whole = pending_around(&place);
	if (!whole)
		return;
	if (io->sector != io->new_sector) {
		split(requests, whole, place.sector, event->time);
		return;
	}
	/* Device-mapper tells only of the last part's completion, once all are done. */
	whole->request.parts++;
	advance(requests, whole, place.sector);
}

/*
 * Takes the bios of a request out of the queue. Returns the task that queued the first, held, and
 * gives that bio's reason.
 */
static struct actor *take_bios(struct requests *requests, struct io_place left,
			       struct actor *otherwise, u8 *reason)
{
	struct actor *first = otherwise;
	u64 first_time = UINT64_MAX;

	do {
		struct pending *bio = pending_find(requests, &left) ?: pending_around(&left);

		if (!bio)
			break;
		if (bio->request.when.start < first_time) {
			first = bio->request.actor;
			first_time = bio->request.when.start;
			*reason = bio->request.transfer.reason;
		}
		if (bio->place.sector == left.sector)
			left.sector = bio->place.end;
		if (bio->place.end > left.end) {
			advance(requests, bio, left.end);
			break;
		}
		pending_remove(requests, bio);
	} while (left.sector < left.end);
	return actor_hold(first);
}

static void on_issue(void *self, const struct event *event, const void *fields)
{
	const struct io *io = fields;
	struct requests *requests = self;
	struct actor *actor = event->actor;
	struct io_place place, queue;
	u8 reason = REASON_NONE;
	struct pending *pending;

	if (!locate(requests, io, IO_ISSUED, &place))
		return;
	queue = queue_of(place);
	place.disk->makes_requests = queue.disk->makes_requests = true;

	pending = pending_find(requests, &queue);
	if (pending && pending->requeued) {
		pending->requeued = false;
		pending->request.when = when_from(event);
		span_begin(requests->model, 1U << SPAN_BLOCK, &pending->begin, event,
			   pending->request.actor);
		pending_move(requests, pending, place);
		return;
	}
	if (place.kind == IO_FLUSH && queue.disk->flusher)
		actor = queue.disk->flusher;
	pending = begin(requests, event, &place, take_bios(requests, queue, actor, &reason));
	if (!pending)
		return;
	pending->request.transfer.reason = reason;
	if (io->bytes != FIELD_ABSENT)
		pending->request.transfer.bytes = io->bytes;
}

static void on_requeue(void *self, const struct event *event, const void *fields)
{
	struct requests *requests = self;
	struct pending *pending;
	struct io_place place;

	if (!locate(requests, fields, IO_ISSUED, &place))
		return;
	pending = pending_find(requests, &place);
	if (!pending)
		return;
	pending->requeued = true;
	pending_move(requests, pending, queue_of(place));
}

/* Ends */

/* Tells it if this is its last part, and if it is whole copies it to `done`. */
static void complete(struct requests *requests, const struct event *event, const struct io *io,
		     struct pending *pending, struct request *done)
{
	const struct io_place *place = &pending->place;
	struct request *request = &pending->request;
	u64 end = (u64)io->sector + io->nr_sector;
	struct model *model = requests->model;

	request->failed |= io->error && io->error != FIELD_ABSENT;
	if (place->kind != IO_OTHER && place->kind != IO_FLUSH && end < place->end) {
		advance(requests, pending, end);
		return;
	}
	if (when_end(model, &request->when, event)) {
		span_end(model, SPAN_BLOCK, pending->begin, &request->when, request->actor);
		request->transfer.duration = when_length(&request->when);
		place->disk->last = request->when;
		*done = *request;
	}
	model_tell(model, request, request);
	pending_remove(requests, pending);
}

/* For request_ends_wait(). `done` is zeroed if the completion ended no request that was seen. */
static void note_completion(const struct event *event, const struct io_place *place,
			    const struct request *done)
{
	struct cpu *cpu = event->cpu;
	bool follows = cpu->completed_time && cpu->completed.device == place->disk->device;
	/* A mapped device's bio completes right after the request that it was passed on as. */
	bool was_held_below = cpu->completed_time && !follows && place->stage == IO_QUEUED &&
			      cpu->completed.reason == REASON_IO_LIMIT;

	cpu->completed_time = event->time;
	cpu->completed_depth = cpu->depth;
	/* The empty write completes right after the flush that it asked for. */
	if ((place->kind == IO_EMPTY_WRITE && follows) || was_held_below)
		return;
	cpu->completed = done->transfer;
	cpu->completed_for = done->actor ? done->actor->who.pid : -1;
	if (!done->transfer.operation)
		cpu->completed = (struct transfer){ .operation = operation_of(place),
						    .device = place->disk->device,
						    .bytes = bytes_of(place) };
	if (place->kind == IO_EMPTY_WRITE)
		cpu->completed.operation = "flush";
}

/* An empty write is never issued, and another request may fail before it is. */
static struct pending *find_unissued(struct requests *requests, const struct io *io,
				     const struct io_place *place)
{
	const struct io_place queue = queue_of(*place);
	struct pending *pending;

	if (place->kind != IO_EMPTY_WRITE && !io->error)
		return NULL;
	pending = pending_find(requests, &queue);
	if (pending)
		pending->request.transfer.device = place->disk->device;
	return pending;
}

static void on_completion(void *self, const struct event *event, const void *fields)
{
	struct requests *requests = self;
	struct request done = { 0 };
	struct pending *pending;
	struct io_place place;

	if (!locate(requests, fields, IO_ISSUED, &place))
		return;
	pending = pending_find(requests, &place) ?: find_unissued(requests, fields, &place);
	if (pending)
		complete(requests, event, fields, pending, &done);
	note_completion(event, &place, &done);
}

/* A driver may have moved the bio's start, as far as its end. */
static struct pending *find_moved(const struct io *io, struct io_place place)
{
	struct pending *pending;

	place.kind = kind_of(io->rwbs, true);
	place.sector = place.end - 1;
	pending = pending_around(&place);
	return pending && pending->place.end == place.end ? pending : NULL;
}

static void on_bio_completion(void *self, const struct event *event, const void *fields)
{
	struct requests *requests = self;
	struct request done = { 0 };
	struct pending *pending;
	struct io_place place;

	/* On a path, the request's own completion follows. */
	if (!locate(requests, fields, IO_QUEUED, &place) || place.disk->front != place.disk)
		return;
	pending = pending_find(requests, &place) ?: find_moved(fields, place);
	if (place.disk->makes_requests) {
		if (pending) /* It was refused, and never became a request. */
			pending_remove(requests, pending);
		return;
	}
	if (pending)
		complete(requests, event, fields, pending, &done);
	/* A disk in memory does its work within the task, which has not waited. */
	if (!done.actor || done.actor != event->actor || event->cpu->depth)
		note_completion(event, &place, &done);
}

bool request_ends_wait(const struct cpu *cpu, const struct actor *actor, u64 time)
{
	u64 start = actor->wait.when.start;

	if (cpu->completed_depth != cpu->depth || time - cpu->completed_time > COMPLETION_NS)
		return false;
	if (actor->wait.uninterruptible || actor->of_kernel)
		return true;
	/* What io.max has held back seems to be a kworker's, and to be younger than it is. */
	if (cpu->completed.reason == REASON_IO_LIMIT)
		return actor->wait.call && name_is_among(actor->wait.call, ASYNC_CALLS);
	return actor->who.pid >= 0 && cpu->completed_for == actor->who.pid && start <= time &&
	       time - start < 2 * cpu->completed.duration;
}

static bool has_both(const struct model *model, const char *begin, const char *end)
{
	return model_has(model, begin, io_fields) && model_has(model, end, io_fields);
}

void requests_probe(struct model *model)
{
	model->has.requests = has_both(model, "block:block_rq_issue", "block:block_rq_complete") ||
			      has_both(model, "block:block_bio_queue", "block:block_bio_complete");
}

void requests_bind(struct model *model)
{
	struct requests *requests = model->requests ?: requests_new(model);

	model->requests = requests;
	if (!requests)
		return;
	model_on(model, "block:block_bio_complete", io_fields, on_bio_completion, requests);
	model_on(model, "block:block_rq_complete", io_fields, on_completion, requests);
	if (!model->has.requests)
		return;
	requests->has_bios = model_on(model, "block:block_bio_queue", io_fields, on_bio_queue,
				      requests);
	model_on(model, "block:block_split", split_fields, on_split, requests);
	model_on(model, "block:block_rq_insert", io_fields, on_insert, requests);
	model_on(model, "block:block_rq_issue", io_fields, on_issue, requests);
	model_on(model, "block:block_rq_requeue", io_fields, on_requeue, requests);
}
