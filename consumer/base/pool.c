// SPDX-License-Identifier: MIT
/*
 * Units are claimed in order, and at most a window of them is open, each with a buffer. The oldest
 * open unit is the HEAD. Only its worker may emit, or, once it is done, the one thread that has
 * set `emitting`. Every other worker whose buffer is full waits to become the head, so the head
 * always runs. The lock is taken between units, and never held while working or emitting.
 */
#include "consumer/base/pool.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "consumer/base/host.h"

#define UNITS_PER_THREAD 4
#define BUFFER_MAX (4U << 20)
#define BUFFERS_MAX (64U << 20)

struct pool_output {
	struct pool *pool;
	u64 unit;
	bool done;
	size_t used;
	u8 *data;
} __attribute__((aligned(128)));

struct pool {
	const struct pool_job *job;
	struct pool_output *outputs;
	size_t window;
	size_t buffer_size;

	pthread_mutex_t lock;
	pthread_cond_t moved;
	u64 next;
	u64 head;
	bool emitting;
	int result;
};

/* With the lock held. */
static void fail(struct pool *pool, int result)
{
	if (result && !pool->result) {
		pool->result = result;
		pthread_cond_broadcast(&pool->moved);
	}
}

static int flush(struct pool_output *output)
{
	const struct pool_job *job = output->pool->job;
	size_t used = output->used;

	output->used = 0;
	return used ? job->emit(job->context, output->data, used) : 0;
}

static int wait_to_be_head(struct pool_output *output)
{
	struct pool *pool = output->pool;
	int result;

	pthread_mutex_lock(&pool->lock);
	while (!pool->result && pool->head != output->unit)
		pthread_cond_wait(&pool->moved, &pool->lock);
	result = pool->result;
	pthread_mutex_unlock(&pool->lock);
	return result;
}

int pool_write(struct pool_output *output, const void *data, size_t size)
{
	struct pool *pool = output->pool;

	if (unlikely(size > pool->buffer_size - output->used)) {
		int result = wait_to_be_head(output) ?: flush(output);

		if (result)
			return result;
		if (size > pool->buffer_size)
			return pool->job->emit(pool->job->context, data, size);
	}
	if (unlikely(!output->data) && !(output->data = malloc(pool->buffer_size)))
		return -ENOMEM;
	memcpy(output->data + output->used, data, size);
	output->used += size;
	return 0;
}

/* With the lock held. */
static void emit_finished(struct pool *pool)
{
	struct pool_output *head;

	if (pool->emitting)
		return;
	pool->emitting = true;
	while (!pool->result && (head = &pool->outputs[pool->head % pool->window])->done) {
		if (head->used) {
			int result;

			pthread_mutex_unlock(&pool->lock);
			result = flush(head);
			pthread_mutex_lock(&pool->lock);
			fail(pool, result);
		}
		head->done = false;
		pool->head++;
		pthread_cond_broadcast(&pool->moved);
	}
	pool->emitting = false;
}

static void *serve(void *argument)
{
	struct pool *pool = argument;
	const struct pool_job *job = pool->job;
	void *state = NULL;
	int refused = job->enter(job->context, &state);

	pthread_mutex_lock(&pool->lock);
	fail(pool, refused);
	while (!pool->result && pool->next < job->units) {
		struct pool_output *output = &pool->outputs[pool->next % pool->window];
		int result;

		if (pool->next - pool->head == pool->window) {
			pthread_cond_wait(&pool->moved, &pool->lock);
			continue;
		}
		output->pool = pool;
		output->unit = pool->next++;
		pthread_mutex_unlock(&pool->lock);

		result = job->work(state, output->unit, output);
		/* What came before a failure is output, as it would be on one thread. */
		if (result && !wait_to_be_head(output))
			flush(output);

		pthread_mutex_lock(&pool->lock);
		fail(pool, result);
		output->done = true;
		emit_finished(pool);
	}
	pthread_mutex_unlock(&pool->lock);
	if (!refused)
		job->leave(job->context, state);
	return NULL;
}

unsigned int pool_threads(unsigned int wanted)
{
	cpu_set_t allowed;

	if (!wanted)
		wanted = sched_getaffinity(0, sizeof(allowed), &allowed) ?
				 sysconf(_SC_NPROCESSORS_ONLN) :
				 CPU_COUNT(&allowed);
	return MIN(wanted, POOL_THREADS_MAX);
}

int pool_run(const struct pool_job *job)
{
	unsigned int count = MAX(MIN(pool_threads(job->threads), job->units), 1), started = 0;
	struct pool pool = {
		.job = job,
		.window = count == 1 ? 1 : count * UNITS_PER_THREAD,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.moved = PTHREAD_COND_INITIALIZER,
	};
	pthread_t threads[POOL_THREADS_MAX];
	struct cpu_list cpus;

	pool.buffer_size = MIN(BUFFER_MAX, BUFFERS_MAX / pool.window);
	pool.outputs = aligned_alloc(sizeof(*pool.outputs), pool.window * sizeof(*pool.outputs));
	if (!pool.outputs)
		return -ENOMEM;
	memset(pool.outputs, 0, pool.window * sizeof(*pool.outputs));

	host_narrow_cpus(NULL, &cpus);
	/* With fewer threads than were asked for, the job only takes longer. */
	while (started < count - 1 && !pthread_create(&threads[started], NULL, serve, &pool))
		started++;
	host_restore_cpus(&cpus);
	serve(&pool);
	while (started)
		pthread_join(threads[--started], NULL);

	for (size_t i = 0; i < pool.window; i++)
		free(pool.outputs[i].data);
	free(pool.outputs);
	return pool.result;
}
