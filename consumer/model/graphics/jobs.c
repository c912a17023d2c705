// SPDX-License-Identifier: MIT
/*
 * The jobs of the kernel's GPU scheduler. It hands a ring several at once, and the ring does them in
 * order: so a job has the ring from when it was handed over or the one before it was done.
 */
#include "consumer/model/graphics/frames.h"
#include "consumer/model/parts.h"

#define OPEN_MAX 65536 /* so many are open only if their ends are not being recorded */
#define RECENT 64

struct ring_history {
	const char *name;
	u64 count;
	struct gpu_job recent[RECENT];
};

struct open_job {
	struct who owner;
	u64 queued; /* or 0 */
	struct when run; /* its start is 0 until then */
	struct ring_history *ring;
};

struct gpu_jobs {
	struct model *model;
	struct place place; /* in each CPU: a struct last_done */
	struct map open;
	struct map rings;
};

struct last_done {
	struct occasion occasion;
	const struct ring_history *ring;
};

/* Older kernels know a job by its fence's address, and newer ones by that fence's numbers. */
struct job_fields {
	s64 fence;
	s64 fence_context;
	s64 fence_seqno;
	struct field_value name;
	struct field_value dev; /* only in the newer */
};

#define JOB_KEY(job) MAP_KEY((job)->fence, (job)->fence_context, (job)->fence_seqno)

static struct open_job *open_job(struct gpu_jobs *jobs, const struct job_fields *job)
{
	if (jobs->open.count == OPEN_MAX) {
		map_release(&jobs->open);
		jobs->open = (struct map){ .value_size = sizeof(struct open_job) };
	}
	return model_row(jobs->model, &jobs->open, JOB_KEY(job));
}

static void on_queue(void *self, const struct event *event, const void *fields)
{
	struct open_job *job = open_job(self, fields);

	if (!job)
		return;
	*job = (struct open_job){ .queued = event->time };
	if (event->actor && !event->cpu->depth)
		job->owner = event->actor->who;
}

static void on_run(void *self, const struct event *event, const void *fields)
{
	const struct job_fields *named = fields;
	struct gpu_jobs *jobs = self;
	struct model *model = jobs->model;
	const char *name = model_text(model, named->name.data, named->name.length), *device = NULL;
	struct open_job *job = open_job(jobs, named);

	if (!job)
		return;
	/* The address may have been another job's, whose end was lost. */
	if (job->ring || (job->queued && crosses_gap(model, job->queued, event->time)))
		*job = (struct open_job){ 0 };
	if (named->fence == FIELD_ABSENT)
		device = model_text(model, named->dev.data, named->dev.length);
	job->run = when_from(event);
	job->ring = model_row(model, &jobs->rings, MAP_KEY(KEY_OF(name), KEY_OF(device)));
	if (job->ring)
		job->ring->name = name;
}

static void end_job(struct gpu_jobs *jobs, const struct open_job *job, const struct event *event)
{
	struct ring_history *ring = job->ring;
	u64 free_since = ring->count ? ring->recent[(ring->count - 1) % RECENT].when.end : 0;
	struct gpu_job *done = &ring->recent[ring->count++ % RECENT];
	struct last_done *last = cpu_data(event->cpu, jobs->place);

	*done = (struct gpu_job){ job->run, ring->name, job->owner };
	when_end(jobs->model, &done->when, event);
	done->when.start = MIN(MAX(done->when.start, free_since), done->when.end);
	if (job->queued && job->queued < done->when.start)
		done->queued_ns = done->when.start - job->queued;
	*last = (struct last_done){ occasion_of(event), ring };
	model_tell(jobs->model, gpu_job, done);
}

static void on_done(void *self, const struct event *event, const void *fields)
{
	struct gpu_jobs *jobs = self;
	struct open_job *job;

	job = map_value(map_find(&jobs->open, JOB_KEY((const struct job_fields *)fields)));
	if (!job)
		return;
	if (job->ring)
		end_job(jobs, job, event);
	map_remove(&jobs->open, map_entry_of(job));
}

static u64 time_of_process(const struct ring_history *ring, s32 pid, const struct when *when)
{
	u64 ns = 0;

	for (const struct gpu_job *job = ring->recent; job < ring->recent + RECENT; job++)
		if (job->owner.pid == pid && job->when.extent == EXTENT_WHOLE)
			ns += overlap(job->when.start, job->when.end, when->start, when->end);
	return ns;
}

u64 gpu_jobs_find_user(const struct model *model, const struct cpu *cpu, const struct when *when,
		       struct who *user)
{
	const struct last_done *last = cpu_data(cpu, model->gpu_jobs->place);
	u64 most = 0;

	if (!occasion_leads_to(&last->occasion, model->event))
		return 0;
	for (const struct gpu_job *job = last->ring->recent; job < last->ring->recent + RECENT;
	     job++) {
		u64 ns;

		if (!job->owner.serial || job->when.end <= when->start)
			continue;
		ns = time_of_process(last->ring, job->owner.pid, when);
		if (ns > most)
			*user = job->owner;
		most = MAX(most, ns);
	}
	return most;
}

static struct gpu_jobs *gpu_jobs_new(struct model *model)
{
	struct gpu_jobs *jobs = model_alloc(model, sizeof(*jobs));

	if (!jobs)
		return NULL;
	jobs->model = model;
	jobs->place = model_reserve(model, 0, sizeof(struct last_done));
	jobs->open.value_size = sizeof(struct open_job);
	jobs->rings.value_size = sizeof(struct ring_history);
	return jobs;
}

#define KEY_FIELDS                                                                    \
	OPTIONAL_FIELD(job_fields, fence), OPTIONAL_FIELD(job_fields, fence_context), \
		OPTIONAL_FIELD(job_fields, fence_seqno)

void gpu_jobs_bind(struct model *model)
{
	static const struct event_field key[] = { KEY_FIELDS, { 0 } };
	static const struct event_field old_run[] = { KEY_FIELDS,
						      TEXT_FIELD(job_fields, name),
						      { 0 } };
	static const struct event_field new_run[] = {
		KEY_FIELDS, TEXT_FIELD(job_fields, name), TEXT_FIELD(job_fields, dev), { 0 }
	};
	struct gpu_jobs *jobs = model->gpu_jobs ?: gpu_jobs_new(model);

	model->gpu_jobs = jobs;
	if (!jobs)
		return;
	model_on(model, "gpu_scheduler:drm_sched_job", key, on_queue, jobs);
	model_on(model, "gpu_scheduler:drm_sched_job_queue", key, on_queue, jobs);
	model_on(model, "gpu_scheduler:drm_run_job", old_run, on_run, jobs);
	model_on(model, "gpu_scheduler:drm_sched_job_run", new_run, on_run, jobs);
	model_on(model, "gpu_scheduler:drm_sched_process_job", key, on_done, jobs);
	model_on(model, "gpu_scheduler:drm_sched_job_done", key, on_done, jobs);
}

void gpu_jobs_release(struct model *model)
{
	if (!model->gpu_jobs)
		return;
	map_release(&model->gpu_jobs->open);
	map_release(&model->gpu_jobs->rings);
	free(model->gpu_jobs);
}
