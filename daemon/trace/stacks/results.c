// SPDX-License-Identifier: MIT
#include "daemon/trace/stacks/results.h"

#include <stdlib.h>

#include "consumer/base/map.h"

#define FIRST_CAPACITY 256
#define ENTRY_OVERHEAD 80

/* Samples differ in their innermost address far more often than in the rest. */
struct result {
	struct map_entry *callers; /* their key is the addresses; NULL if the result is missing */
	u64 first;
	u8 end;
	bool is_empty;
} __packed;

struct queue {
	struct result *items; /* by ticket, modulo the capacity */
	u32 capacity;
	u32 oldest;
	u32 count;
	bool has_begun;
};

struct results {
	struct map callers; /* with how many results use each */
	size_t bytes;
	size_t bytes_max;
	u32 count_max;
	u32 cpus;
	struct queue queues[];
};

struct results *results_new(u32 cpus, u32 count_max, size_t bytes_max)
{
	struct results *results = calloc(1, sizeof(*results) + cpus * sizeof(struct queue));

	if (results)
		*results = (struct results){ .callers.value_size = sizeof(u64),
					     .bytes_max = bytes_max,
					     .count_max = count_max,
					     .cpus = cpus };
	return results;
}

void results_free(struct results *results)
{
	if (!results)
		return;
	for (u32 cpu = 0; cpu < results->cpus; cpu++)
		free(results->queues[cpu].items);
	map_release(&results->callers);
	free(results);
}

static struct result *item(const struct queue *queue, u32 ticket)
{
	return &queue->items[ticket & (queue->capacity - 1)];
}

static void drop_oldest(struct results *results, struct queue *queue)
{
	struct map_entry *callers = item(queue, queue->oldest++)->callers;

	queue->count--;
	if (!callers || --callers->value[0])
		return;
	results->bytes -= ENTRY_OVERHEAD + callers->size;
	map_remove(&results->callers, callers);
}

static bool grow(struct queue *queue)
{
	struct queue grown = *queue;

	grown.capacity = queue->capacity ? 2 * queue->capacity : FIRST_CAPACITY;
	grown.items = calloc(grown.capacity, sizeof(*grown.items));
	if (!grown.items)
		return false;
	for (u32 i = 0; i < queue->count; i++)
		*item(&grown, queue->oldest + i) = *item(queue, queue->oldest + i);
	free(queue->items);
	*queue = grown;
	return true;
}

/* NULL if memory is short, and then the ticket is passed over. */
static struct result *push(struct results *results, struct queue *queue)
{
	if (queue->count == results->count_max)
		drop_oldest(results, queue);
	if (queue->count == queue->capacity && !grow(queue)) {
		if (!queue->count) {
			queue->oldest++;
			return NULL;
		}
		drop_oldest(results, queue);
	}
	return memset(item(queue, queue->oldest + queue->count++), 0, sizeof(struct result));
}

static struct queue *longest_queue(struct results *results)
{
	struct queue *longest = results->queues;

	for (u32 cpu = 1; cpu < results->cpus; cpu++)
		if (results->queues[cpu].count > longest->count)
			longest = &results->queues[cpu];
	return longest;
}

void results_add(struct results *results, u32 cpu, u32 ticket, const struct unwound *stack)
{
	struct queue *queue = &results->queues[cpu];
	size_t size = stack->count ? (stack->count - 1) * sizeof(u64) : 0;
	struct map_entry *callers;
	struct result *result;

	if (!queue->has_begun)
		*queue = (struct queue){ .oldest = ticket, .has_begun = true };
	/* No copy has the ticket 0. */
	if (queue->oldest + queue->count != ticket)
		push(results, queue);
	result = push(results, queue);
	callers = result ? map_add(&results->callers, stack->frames + 1, size) : NULL;
	if (!callers)
		return;
	if (!callers->value[0]++)
		results->bytes += ENTRY_OVERHEAD + size;
	*result = (struct result){ callers, stack->frames[0], stack->end, !stack->count };
	while (results->bytes > results->bytes_max)
		drop_oldest(results, longest_queue(results));
}

bool results_await(const struct results *results, u32 cpu, u32 ticket)
{
	const struct queue *queue = &results->queues[cpu];

	return !queue->has_begun || (s32)(ticket - queue->oldest - queue->count) >= 0;
}

bool results_get(const struct results *results, u32 cpu, u32 ticket, struct user_stack *stack)
{
	const struct queue *queue = &results->queues[cpu];
	const struct result *result;

	if (ticket - queue->oldest >= queue->count)
		return false;
	result = item(queue, ticket);
	if (!result->callers)
		return false;
	stack->end = result->end;
	stack->count = !result->is_empty + result->callers->size / sizeof(u64);
	stack->frames[0] = result->first;
	memcpy(stack->frames + 1, result->callers->key, result->callers->size);
	return true;
}

void results_drop_before(struct results *results, u32 cpu, u32 ticket)
{
	struct queue *queue = &results->queues[cpu];

	while (queue->count && (s32)(ticket - queue->oldest) > 0)
		drop_oldest(results, queue);
}
