/* SPDX-License-Identifier: MIT */
/* Actions that hand jobs to other threads, and that draw frames. */
#ifndef RUBATO_WORKLOAD_JOBS_H
#define RUBATO_WORKLOAD_JOBS_H

#include <semaphore.h>
#include <string.h>

#include "thread.h"

#define FRAMES_PER_TEXTURE 25

static pthread_mutex_t result_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t result_came = PTHREAD_COND_INITIALIZER;
static bool has_result;
static sem_t jobs;

INLINED void await_result(void)
{
	sem_post(&jobs);
	pthread_mutex_lock(&result_lock);
	while (!has_result)
		pthread_cond_wait(&result_came, &result_lock);
	has_result = false;
	pthread_mutex_unlock(&result_lock);
}

INLINED void give_result(void)
{
	pthread_mutex_lock(&result_lock);
	has_result = true;
	pthread_mutex_unlock(&result_lock);
	pthread_cond_signal(&result_came);
}

/* A pool: one posts a job, and another waits for it and computes for AMOUNT ms. */
NAMED void post_job(struct thread *thread)
{
	if (sem_post(&jobs))
		err(1, "%s", thread->name);
}

NAMED void take_job(struct thread *thread)
{
	if (!sem_wait(&jobs) && !over)
		compute(thread->amount);
}

NAMED void await_texture(long ms)
{
	nap(ms);
}

static void mark(const char *text)
{
	const char *fd = getenv("RUBATO_MARK_FD");

	if (!fd || write(atoi(fd), text, strlen(text)) < 0)
		errx(1, "cannot mark: use rubato mark --run");
}

/* A span of marks, "frame", which computes for 4 ms and now and then sleeps for AMOUNT ms. */
NAMED void draw_frame(struct thread *thread)
{
	mark("\002frame");
	compute(4);
	if (thread->rounds % FRAMES_PER_TEXTURE == FRAMES_PER_TEXTURE - 1)
		await_texture(thread->amount);
	mark("\003frame");
}

/* The same span, but now and then it waits for a job. It must be the first thread. */
NAMED void draw_scene(struct thread *thread)
{
	mark("\002frame");
	compute(thread->amount);
	if (thread->rounds % FRAMES_PER_TEXTURE == FRAMES_PER_TEXTURE - 1)
		await_result();
	mark("\003frame");
}

/* Posts AMOUNT jobs, and waits for the result of each. It must be the first thread. */
NAMED void handle_request(struct thread *thread)
{
	for (int i = 0; i < thread->amount; i++)
		await_result();
}

/* These two give the results: after computing for AMOUNT ms, and after reading from PATH. */
NAMED void decode_image(struct thread *thread)
{
	while (!sem_wait(&jobs) && !over) {
		compute(thread->amount);
		give_result();
	}
}

NAMED void fetch_block(struct thread *thread)
{
	while (!sem_wait(&jobs) && !over) {
		if (pread(thread->fd, thread->memory, PAGE, 0) < 0)
			err(1, "pread");
		give_result();
	}
}

#endif
