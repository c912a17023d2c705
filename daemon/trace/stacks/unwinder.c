// SPDX-License-Identifier: MIT
#include "daemon/trace/stacks/unwinder.h"

#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "consumer/base/host.h"
#include "daemon/trace/stacks/results.h"
#include "daemon/trace/stacks/tables.h"

#define BATCH_SIZE (512 << 10)
/* While copies keep coming, they are left to gather for so long. */
#define NAP_MS 17 /* out of step with samples at 99 Hz */
#define SIGHTINGS 4096
/* The least that an event with a ticket takes in a ring. */
#define EVENT_SIZE_MIN 32
#define RESULT_BYTES_MIN (16 << 20)

/* A stack is worth telling the recorder about once it has come twice. */
struct sighting {
	u64 hash;
	u64 told_in; /* the round; copies of it that were already waiting tell nothing new */
};

struct unwinder {
	struct unwinder_config config;
	int copies;
	int ending;
	pthread_t thread;
	bool started;

	pthread_mutex_t lock;
	struct tables tables;
	struct results *results;
	u64 round; /* counts the times that the queues were found empty, from 1 */
	bool others_run; /* a copy has come from another process than this */
	struct sighting sightings[SIGHTINGS];
	struct unwound stack;
	u64 batch[BATCH_SIZE / sizeof(u64)];
};

static void tell_if_common(struct unwinder *unwinder, const struct rubato_stack_copy *copy)
{
	struct recorder *recorder = unwinder->config.recorder;
	const struct unwound *stack = &unwinder->stack;
	struct rubato_know_stack known;
	struct sighting *sighting;
	u64 hash;

	if (!unwind_describe(copy, stack, &known))
		return;
	hash = map_hash((const u8 *)stack->basis.words,
			stack->basis.word_count * sizeof(*stack->basis.words));
	hash = map_mix(map_mix(map_mix(hash, known.ip), known.sp), known.pid);
	sighting = &unwinder->sightings[hash % SIGHTINGS];
	if (sighting->hash != hash) {
		*sighting = (struct sighting){ hash };
	} else if (sighting->told_in != unwinder->round) {
		sighting->told_in = unwinder->round;
		/* If it refuses, the stack goes on being copied. */
		recorder->ops->know_stack(recorder, &known);
	}
}

/* With the lock held. Returns how many bytes there were. */
static size_t unwind_batch(struct unwinder *unwinder)
{
	ssize_t size = read(unwinder->copies, unwinder->batch, sizeof(unwinder->batch));
	const struct rubato_stack_copy *copy;
	pid_t self = getpid();

	if (size <= 0) {
		unwinder->round++;
		return 0;
	}
	processes_update(unwinder->config.processes);
	for (ssize_t at = 0; at < size; at += copy->size) {
		copy = (const void *)((const u8 *)unwinder->batch + at);
		tables_unwind(&unwinder->tables, copy, &unwinder->stack);
		results_add(unwinder->results, copy->cpu, copy->ticket, &unwinder->stack);
		tell_if_common(unwinder, copy);
		unwinder->others_run |= copy->local_pid != self;
	}
	tables_trim(&unwinder->tables);
	return size;
}

/* At most what the queues can hold, since they may fill as fast as they are read. */
void unwinder_catch_up(struct unwinder *unwinder)
{
	s64 left = (s64)unwinder->config.queue_size * unwinder->config.ring_count;
	size_t size;

	do {
		pthread_mutex_lock(&unwinder->lock);
		size = unwind_batch(unwinder);
		pthread_mutex_unlock(&unwinder->lock);
		left -= size;
	} while (size && left > 0);
}

static void *run(void *argument)
{
	struct unwinder *unwinder = argument;
	struct pollfd sources[] = { { unwinder->ending, POLLIN }, { unwinder->copies } };

	pthread_setname_np(pthread_self(), "rubato-unwind");
	while (!sources[0].revents) {
		bool busy;

		unwinder_catch_up(unwinder);
		pthread_mutex_lock(&unwinder->lock);
		busy = unwinder->others_run;
		unwinder->others_run = false;
		pthread_mutex_unlock(&unwinder->lock);
		sources[1].events = busy ? POLLPRI : POLLIN;
		poll(sources, ARRAY_SIZE(sources), busy ? NAP_MS : -1);
	}
	return NULL;
}

int unwinder_new(const struct unwinder_config *config, struct unwinder **out, struct error *error)
{
	struct recorder *recorder = config->recorder;
	CLEANUP(close) int copies = recorder->ops->open_copies(recorder, config->queue_size);
	struct unwinder *unwinder;
	int ret;

	if (copies == -ENOTTY)
		return 0;
	if (copies < 0)
		return error_errno(error, copies, "cannot make room for copies of stacks");
	unwinder = calloc(1, sizeof(*unwinder));
	if (!unwinder)
		return error_no_memory(error);
	*out = unwinder;
	unwinder->config = *config;
	unwinder->copies = TAKE_FD(copies);
	unwinder->round = 1;
	pthread_mutex_init(&unwinder->lock, NULL);
	tables_init(&unwinder->tables, config->processes);
	unwinder->ending = eventfd(0, EFD_CLOEXEC);
	if (unwinder->ending < 0)
		return error_errno(error, -errno, "cannot start to unwind stacks");
	unwinder->results =
		results_new(recorder->cpus, MIN(config->ring_size / EVENT_SIZE_MIN, 1U << 30),
			    MAX(2 * config->ring_size * config->ring_count, RESULT_BYTES_MIN));
	if (!unwinder->results)
		return error_no_memory(error);
	ret = host_start_thread(&unwinder->thread, run, unwinder, error);
	unwinder->started = !ret;
	return ret;
}

void unwinder_free(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	if (unwinder->started) {
		eventfd_write(unwinder->ending, 1);
		pthread_join(unwinder->thread, NULL);
	}
	results_free(unwinder->results);
	tables_release(&unwinder->tables);
	cleanup_close(&unwinder->ending);
	cleanup_close(&unwinder->copies);
	free(unwinder);
}

bool unwinder_get(struct unwinder *unwinder, u32 cpu, u32 ticket, struct user_stack *stack)
{
	bool found;

	pthread_mutex_lock(&unwinder->lock);
	/* A copy is in its queue before its event is in the ring. */
	while (results_await(unwinder->results, cpu, ticket) && unwind_batch(unwinder))
		continue;
	found = results_get(unwinder->results, cpu, ticket, stack);
	pthread_mutex_unlock(&unwinder->lock);
	return found;
}

void unwinder_drop_before(struct unwinder *unwinder, u32 cpu, u32 ticket)
{
	pthread_mutex_lock(&unwinder->lock);
	results_drop_before(unwinder->results, cpu, ticket);
	pthread_mutex_unlock(&unwinder->lock);
}
