// SPDX-License-Identifier: MIT
/* Block requests, from their issue to a device until they complete. */
#include "consumer/model/parts.h"

#define SECTOR_SIZE 512
#define OPEN_MAX (1 << 20)
/* A wakeup that comes later than this after a request's completion is not its doing. */
#define COMPLETION_NS (5 * MS)

struct request_fields {
	s64 dev;
	s64 sector;
	s64 nr_sector;
	s64 bytes;
	s64 error;
	struct field_value rwbs;
};

#define COMMON_FIELDS                                                            \
	NUMBER_FIELD(request_fields, dev), NUMBER_FIELD(request_fields, sector), \
		NUMBER_FIELD(request_fields, nr_sector), TEXT_FIELD(request_fields, rwbs)

static const struct event_field issue_fields[] = { COMMON_FIELDS,
						   OPTIONAL_FIELD(request_fields, bytes),
						   { 0 } };
static const struct event_field completion_fields[] = { COMMON_FIELDS,
							OPTIONAL_FIELD(request_fields, error),
							{ 0 } };

struct open_request {
	struct request request;
	struct kept_event *issue;
};

/* A flush has no sectors, and its two ends disagree on which sector that is. */
#define REQUEST_KEY(fields) MAP_KEY((fields)->dev, (fields)->nr_sector ? (fields)->sector : -1)

/* An F in front of another operation stands for a flush before that. */
static const char *operation_of(struct field_value flags, u32 bytes)
{
	char rwbs[3] = "";

	memcpy(rwbs, flags.data, MIN(flags.length, 2));
	if (*rwbs == 'F' && (!bytes || !rwbs[1] || rwbs[1] == 'F'))
		return "flush";
	switch (rwbs[*rwbs == 'F']) {
	case 'R':
		return "read";
	case 'W':
		return bytes ? "write" : "flush";
	case 'D':
		return "discard";
	default:
		return "command";
	}
}

static void close_request(struct model *model, struct open_request *open)
{
	model_tell(model, request, &open->request);
	free(open->issue);
	actor_drop(model, open->request.actor);
	map_remove(&model->requests, map_entry_of(open));
}

static void give_up(struct model *model, struct open_request *open, u64 time)
{
	when_give_up(model, &open->request.when, time);
	close_request(model, open);
}

static void on_issue(void *self, const struct event *event, const void *fields)
{
	const struct request_fields *issue = fields;
	struct model *model = self;
	struct open_request *open = map_value(map_find(&model->requests, REQUEST_KEY(issue)));
	u32 bytes = issue->bytes == FIELD_ABSENT ? issue->nr_sector * SECTOR_SIZE : issue->bytes;

	if (!open && model->requests.count == OPEN_MAX)
		open = map_value(model->requests.entries[0]);
	if (open)
		give_up(model, open, event->time);
	open = model_row(model, &model->requests, REQUEST_KEY(issue));
	if (!open)
		return;
	open->request = (struct request){
		when_from(event),
		actor_hold(event->actor),
		{ 0, model_string(model, operation_of(issue->rwbs, bytes)), issue->dev, bytes },
	};
	span_begin(model, 1U << SPAN_BLOCK, &open->issue, event, event->actor);
}

static void on_completion(void *self, const struct event *event, const void *fields)
{
	const struct request_fields *completion = fields;
	struct model *model = self;
	struct open_request *open = map_value(map_find(&model->requests, REQUEST_KEY(completion)));
	u32 bytes = completion->nr_sector * SECTOR_SIZE;
	struct cpu *cpu = event->cpu;
	struct request *request;

	/* The empty write that asked for a flush completes right after it, and was never issued. */
	if (bytes || !cpu->completed_time || cpu->completed.device != completion->dev) {
		cpu->completed = (struct transfer){ 0, operation_of(completion->rwbs, bytes),
						    completion->dev, bytes };
		cpu->completed_for = -1;
	}
	cpu->completed_time = event->time;
	cpu->completed_depth = cpu->depth;
	if (!open)
		return;
	request = &open->request;
	request->failed = completion->error && completion->error != FIELD_ABSENT;
	if (when_end(model, &request->when, event)) {
		span_end(model, SPAN_BLOCK, open->issue, &request->when, request->actor);
		request->transfer.duration = when_length(&request->when);
		cpu->completed = request->transfer;
		cpu->completed_for = request->actor ? request->actor->who.pid : -1;
	}
	close_request(model, open);
}

bool request_ends_wait(const struct cpu *cpu, const struct actor *actor, u64 time)
{
	u64 start = actor->wait.when.start;

	if (cpu->completed_depth != cpu->depth || time - cpu->completed_time > COMPLETION_NS)
		return false;
	if (actor->wait.uninterruptible || actor->of_kernel)
		return true;
	return cpu->completed_for == actor->who.pid && start <= time &&
	       time - start < 2 * cpu->completed.duration;
}

void requests_probe(struct model *model)
{
	model->has.requests = model_has(model, "block:block_rq_issue", issue_fields) &&
			      model_has(model, "block:block_rq_complete", completion_fields);
}

void requests_bind(struct model *model)
{
	model->requests.value_size = sizeof(struct open_request);
	if (model_on(model, "block:block_rq_complete", completion_fields, on_completion, model))
		model_on(model, "block:block_rq_issue", issue_fields, on_issue, model);
}

void requests_finish(struct model *model)
{
	struct open_request *open;

	map_for_each_back(open, &model->requests)
		give_up(model, open, model->end);
}

void requests_release(struct model *model)
{
	struct open_request *open;

	map_for_each(open, &model->requests)
		free(open->issue);
	map_release(&model->requests);
}
