// SPDX-License-Identifier: MIT
#include "daemon/rubatod/process/worker.h"

#include <urcu/urcu-memb.h>

#include "consumer/base/cleanup.h"

#define STACK_SIZE (512U << 10)

struct job {
	void (*work)(void *);
	void *argument;
};

static void *run_job(void *argument)
{
	CLEANUP(free) struct job *job = argument;

	urcu_memb_register_thread();
	job->work(job->argument);
	urcu_memb_unregister_thread();
	return NULL;
}

int worker_start(void (*work)(void *), void *argument, pthread_t *thread)
{
	struct job *job = malloc(sizeof(*job));
	pthread_attr_t attributes;
	pthread_t unwatched;
	int ret;

	if (!job)
		return -ENOMEM;
	*job = (struct job){ work, argument };
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	if (!thread)
		pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	ret = pthread_create(thread ?: &unwatched, &attributes, run_job, job);
	pthread_attr_destroy(&attributes);
	if (ret)
		free(job);
	return -ret;
}

void worker_each(void (*work)(void *), void *const *items, size_t count)
{
	CLEANUP(free) pthread_t *threads = calloc(count + 1, sizeof(*threads));
	size_t started = 0;

	for (size_t i = 0; i < count; i++) {
		if (threads && !worker_start(work, items[i], &threads[started]))
			started++;
		else
			work(items[i]);
	}
	while (started)
		pthread_join(threads[--started], NULL);
}
