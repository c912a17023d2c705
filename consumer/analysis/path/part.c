// SPDX-License-Identifier: MIT
#include "consumer/analysis/path/part.h"

#include "consumer/model/files/files.h"

#define EXAMPLE_MIN_NS (100 * US)
#define SAMPLE_WEIGHT (10 * MS) /* about the time that one stands for */

/* Examples */

static u64 example_length(const struct example *example)
{
	return when_length(&example->wait.when);
}

/* Its place goes to the end, to be used again. */
static void remove_example(struct examples *examples, size_t at)
{
	struct example *removed = examples->items[at];

	file_drop(removed->wait.file);
	for (examples->count--; at < examples->count; at++)
		examples->items[at] = examples->items[at + 1];
	examples->items[at] = removed;
}

/* A later question can only be about a wait that is long for its age. */
static size_t least_worth(const struct examples *examples, u64 now)
{
	double least = 2;
	size_t found = 0;

	for (size_t i = 0; i < examples->count; i++) {
		const struct when *when = &examples->items[i]->wait.when;
		double worth = (double)when_length(when) / ((double)(now - when->start) + 1);

		if (worth < least) {
			least = worth;
			found = i;
		}
	}
	return found;
}

struct example *examples_add(struct examples *examples, struct model *model,
			     const struct wait *wait)
{
	u64 length = when_length(&wait->when);
	struct example **place;

	if (examples->count && length < EXAMPLE_MIN_NS &&
	    wait->when.end - examples->items[examples->count - 1]->wait.when.end < MS)
		return NULL;
	while (examples->count && example_length(examples->items[examples->count - 1]) <= length)
		remove_example(examples, examples->count - 1);
	if (examples->count == EXAMPLES_MAX)
		remove_example(examples, least_worth(examples, wait->when.end));
	place = &examples->items[examples->count];
	if (!*place)
		*place = model_alloc(model, sizeof(**place));
	if (!*place)
		return NULL;
	examples->count++;
	(*place)->wait = *wait;
	(*place)->cgroup_id = wait->actor->task.cgroup;
	(*place)->spot = (*place)->waker_spot = NULL;
	(*place)->hindrance.examined = false;
	(*place)->hindrance.kind = HINDRANCE_UNKNOWN;
	file_hold(wait->file);
	return *place;
}

const struct example *examples_find(const struct examples *examples, u64 start, u64 end)
{
	const struct example *found = NULL;
	u64 most = 0;

	for (size_t i = 0; i < examples->count; i++) {
		const struct when *when = &examples->items[i]->wait.when;
		u64 inside = overlap(when->start, when->end, start, end);

		if (inside > most) {
			most = inside;
			found = examples->items[i];
		}
	}
	return found;
}

void examples_release(struct examples *examples)
{
	while (examples->count)
		remove_example(examples, examples->count - 1);
	for (size_t i = 0; i < EXAMPLES_MAX; i++)
		free(TAKE(examples->items[i]));
}

/* Parts */

struct part *part_get(struct parts *parts, const struct who *task, bool of_kernel,
		      struct part_key key)
{
	struct part *part = model_row(
		parts->model, &parts->all,
		MAP_KEY(task->serial << 24 | key.lost_percent << 16 | key.cause << 8 | key.form,
			KEY_OF(task->comm), KEY_OF(key.spot), KEY_OF(key.subject),
			KEY_OF(key.call)));

	if (unlikely(!part))
		return part_hold(&parts->spare);
	if (!part->holds)
		*part = (struct part){ *task,	  key.spot,	    key.subject,
				       key.call,  key.cause,	    key.form,
				       of_kernel, key.lost_percent, .is_listed = true };
	return part_hold(part);
}

struct part *part_new(struct parts *parts, const struct actor *actor, enum cause cause)
{
	struct part *part = malloc(sizeof(*part));

	if (unlikely(!part)) {
		model_fail(parts->model, -ENOMEM);
		return part_hold(&parts->spare);
	}
	*part = (struct part){ actor->who, .cause = cause, .of_kernel = actor->of_kernel,
			       .holds = 1 };
	return part;
}

void part_free(struct parts *parts, struct part *part)
{
	examples_release(&part->examples);
	if (part->is_listed)
		map_remove(&parts->all, map_entry_of(part));
	else if (part != &parts->spare)
		free(part);
}

void parts_release(struct parts *parts)
{
	struct part *part;

	map_for_each(part, &parts->all)
		examples_release(&part->examples);
	examples_release(&parts->spare.examples);
	map_release(&parts->all);
}

/* Pieces */

void pieces_add(struct parts *parts, struct pieces *pieces, struct part *part, u64 ns)
{
	if (unlikely(pieces->count == pieces->capacity)) {
		u32 capacity = 2 * pieces->capacity + 4;
		struct piece *grown = reallocarray(pieces->items, capacity, sizeof(*grown));

		if (!grown) {
			model_fail(parts->model, -ENOMEM);
			return;
		}
		pieces->items = grown;
		pieces->capacity = capacity;
	}
	pieces->items[pieces->count++] = (struct piece){ ns, part_hold(part) };
}

static void join_like(struct parts *parts, struct pieces *pieces)
{
	u64 round = ++parts->rounds;
	u32 kept = 0;

	for (u32 i = 0; i < pieces->count; i++) {
		struct part *part = pieces->items[i].part;

		if (part->round == round) {
			pieces->items[part->index].ns += pieces->items[i].ns;
			part->holds--;
		} else {
			part->round = round;
			part->index = kept;
			pieces->items[kept++] = pieces->items[i];
		}
	}
	pieces->count = kept;
}

static int compare_weights(const void *left, const void *right)
{
	const struct piece *a = left, *b = right;
	u64 of_a = a->part->form == FORM_SAMPLE ? a->ns * SAMPLE_WEIGHT : a->ns;
	u64 of_b = b->part->form == FORM_SAMPLE ? b->ns * SAMPLE_WEIGHT : b->ns;

	if (of_a != of_b)
		return of_a < of_b ? 1 : -1;
	return a->part->index < b->part->index ? -1 : 1;
}

void pieces_add_up(struct parts *parts, struct pieces *pieces, u32 limit)
{
	join_like(parts, pieces);
	if (likely(pieces->count <= limit))
		return;
	qsort(pieces->items, pieces->count, sizeof(*pieces->items), compare_weights);
	for (u32 i = limit; i < pieces->count; i++) {
		struct part *part = pieces->items[i].part;
		struct part_key key = { part->form == FORM_SAMPLE ? CAUSE_RUNNING : part->cause };

		pieces->items[i].part = part_get(parts, &(struct who){ 0 }, false, key);
		part_drop(parts, part);
	}
	join_like(parts, pieces);
}

void pieces_clear(struct parts *parts, struct pieces *pieces)
{
	while (pieces->count)
		part_drop(parts, pieces->items[--pieces->count].part);
}

void pieces_release(struct parts *parts, struct pieces *pieces)
{
	pieces_clear(parts, pieces);
	free(TAKE(pieces->items));
	pieces->capacity = 0;
}
