// SPDX-License-Identifier: MIT
#include "consumer/analysis/count/stored.h"

#include "consumer/analysis/count/counter.h"
#include "consumer/analysis/search/slices.h"
#include "consumer/base/pool.h"

struct job {
	const struct stored_count *request;
	struct counter_config config;
	const struct rubato_selection *reads;
	struct slices slices;
	_Atomic int failure; /* of a last handing on */
};

struct worker {
	const struct job *job;
	struct rubato_selection selection; /* the job's, but ending with the slice */
	struct rubato_reader *reader;
	struct counter *counter;
};

static void free_worker(struct worker *worker)
{
	counter_free(worker->counter);
	rubato_reader_free(worker->reader);
	free(worker);
}

static int enter(void *context, void **state)
{
	const struct job *job = context;
	struct worker *worker = malloc(sizeof(*worker));

	if (!worker)
		return -ENOMEM;
	*worker = (struct worker){ job, *job->reads, .counter = counter_new(&job->config) };
	if (!worker->counter ||
	    rubato_reader_new(job->config.trace, &worker->selection, &worker->reader)) {
		free_worker(worker);
		return -ENOMEM;
	}
	*state = worker;
	return 0;
}

static void leave(void *context, void *state)
{
	struct worker *worker = state;
	struct job *job = context;
	int ret = counter_hand_on(worker->counter);

	if (ret)
		job->failure = ret;
	free_worker(worker);
}

static int count_slice(void *state, u64 slice, struct pool_output *output)
{
	struct worker *worker = state;
	const struct job *job = worker->job;
	const char *damage;
	u64 first, last;
	int ret;

	slices_narrow(&job->slices, slice, job->reads, &worker->selection, &first, &last);
	ret = rubato_reader_seek(worker->reader, first);
	while (!ret &&
	       (ret = counter_read(worker->counter, worker->reader, first, last, &damage)) > 0)
		ret = pool_write(output, damage, strlen(damage) + 1);
	return ret;
}

static int tell_damage(void *context, const void *data, size_t size)
{
	const struct stored_count *request = ((struct job *)context)->request;

	for (const char *at = data; at < (const char *)data + size; at += strlen(at) + 1)
		request->warn(request->context, at);
	return 0;
}

static int run(struct job *job)
{
	struct pool_job pool = {
		.context = job,
		.enter = enter,
		.leave = leave,
		.work = count_slice,
		.emit = tell_damage,
	};
	int ret = slices_cut(&job->slices, job->config.trace, job->reads);

	if (ret)
		return ret;
	/* One model must see all, in order. */
	if (job->config.paths)
		job->slices.count = 1;
	pool.units = job->slices.count;
	pool.threads = MIN(pool_threads(job->request->threads), job->slices.readers_max);
	pool.threads = MIN(pool.threads, pool.units);
	ret = pool_run(&pool);
	free(job->slices.starts);
	return ret ? ret : job->failure;
}

static int run_with_paths(struct job *job)
{
	CLEANUP(rubato_selection_free)
	struct rubato_selection *wide = selection_widen(job->config.selection, true);
	CLEANUP(call_paths_free) struct call_paths *paths = NULL;
	int ret = wide ? call_paths_new(job->config.trace, wide, false, &paths) : -ENOMEM;

	if (ret)
		return ret;
	job->config.paths = paths;
	job->reads = wide;
	ret = run(job);
	if (!ret)
		ret = call_paths_finish(paths);
	if (!ret)
		ret = call_paths_settle(paths, job->config.groups);
	return ret;
}

int count_stored(const struct stored_count *request, struct groups *groups)
{
	pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	struct job job = { request,
			   { request->trace, groups, &lock, .selection = request->selection },
			   request->selection };

	return groups->question->needs_paths ? run_with_paths(&job) : run(&job);
}
