/* SPDX-License-Identifier: MIT */
/*
 * Works through numbered units on several threads, and hands on their output in unit order: the
 * result is the same for any number of threads, and takes bounded memory whatever its size.
 */
#ifndef RUBATO_BASE_POOL_H
#define RUBATO_BASE_POOL_H

#include "common/types.h"

#define POOL_THREADS_MAX 256

struct pool_output;

/* Each function returns 0, or else what ends the job and becomes its result. */
struct pool_job {
	u64 units;
	unsigned int threads; /* 0 for one on each CPU that the process may use */
	void *context;

	/* A thread's own state, for work(). */
	int (*enter)(void *context, void **state);
	void (*leave)(void *context, void *state);

	/* A thread gets its units in rising order. */
	int (*work)(void *state, u64 unit, struct pool_output *output);

	/* Gets whole writes. Called by any of the threads, but by one at a time. */
	int (*emit)(void *context, const void *data, size_t size);
};

/* The caller is one of the threads. */
int pool_run(const struct pool_job *job);

/* Waits if the unit is far ahead of the output. Pass a failure on as the result of work(). */
int pool_write(struct pool_output *output, const void *data, size_t size);

/* How many threads a job would get that asks for these. */
unsigned int pool_threads(unsigned int wanted);

#endif
