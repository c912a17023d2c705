// SPDX-License-Identifier: MIT
#include "consumer/analysis/profile/stacks.h"

#include "consumer/analysis/profile/site.h"
#include "consumer/base/cleanup.h"
#include "consumer/base/text/outbuf.h"
#include "consumer/read/symbols/symbols.h"

/* Only the pages of that table that are used take memory. */
#define BY_SYMBOL_MAX (1 << 20)
#define THREADS_MAX 20000

const char *const label_names[LABELS] = {
	[LABEL_CUT_SHORT] = "[cut short]",
	[LABEL_NO_STACK] = "[no stack]",
	[LABEL_NO_START] = "[start not recorded]",
	[LABEL_NO_END] = "[end not recorded]",
	[LABEL_NO_SAMPLE] = "[running, no sample]",
	[LABEL_NOT_RECORDED] = "[not recorded]",
	[LABEL_RARE] = "[rare stacks]",
	[LABEL_OFF_CPU] = "[off CPU]",
	[LABEL_ASLEEP] = "[asleep]",
	[LABEL_BLOCKED] = "[blocked]",
	[LABEL_RUNNABLE] = "[waiting for a CPU]",
};

void cleanup_stacks(struct stacks *stacks)
{
	map_release(&stacks->frames);
	map_release(&stacks->paths);
	map_release(&stacks->known);
	free(TAKE(stacks->by_symbol));
}

static u32 add_frame(struct stacks *stacks, enum frame_kind kind, const char *name,
		     const char *object)
{
	char key[2 * (1 + SYMBOLS_NAME_MAX)], *end = key;
	struct map_entry *entry;
	struct frame *frame;

	*end++ = (char)kind;
	end = mempcpy(end, name, strnlen(name, SYMBOLS_NAME_MAX));
	if (stacks->by_object && object) {
		*end++ = '\0';
		end = mempcpy(end, object, strnlen(object, SYMBOLS_NAME_MAX));
	}
	entry = map_add(&stacks->frames, key, end - key);
	if (!entry) {
		stacks->failed = true;
		return 0;
	}
	frame = map_value(entry);
	if (!frame->name) {
		*frame = (struct frame){ entry->key + 1, object, kind };
		frame->is_plumbing = frame_is_plumbing(frame);
	}
	return entry->number;
}

/* Names live as long as the trace, so their addresses spare reading them again. */
static u32 look_up(struct stacks *stacks, const struct stack_frame *frame)
{
	u64 *known = map_value(
		map_add(&stacks->known,
			MAP_KEY(KEY_OF(frame->symbol), KEY_OF(frame->object), frame->user)));
	char buffer[STACK_NAME_SIZE];

	if (unlikely(!known)) {
		stacks->failed = true;
		return 0;
	}
	if (unlikely(!*known))
		*known = 1 + add_frame(stacks, frame->user ? FRAME_USER : FRAME_KERNEL,
				       stack_frame_name(frame, buffer), frame->object);
	return *known - 1;
}

/* An array stays in the CPU's cache, where a map of as many entries does not. */
static u32 number_of(struct stacks *stacks, const struct stack_frame *frame)
{
	u32 *known;

	if (unlikely(!stacks->by_symbol))
		stacks->by_symbol = calloc(BY_SYMBOL_MAX, sizeof(*known));
	if (!frame->number || frame->number >= BY_SYMBOL_MAX || !stacks->by_symbol)
		return look_up(stacks, frame);
	known = &stacks->by_symbol[frame->number];
	if (unlikely(!*known))
		*known = 1 + look_up(stacks, frame);
	return *known - 1;
}

static const char *task_name(const char *comm)
{
	return *comm && strcmp(comm, "?") ? comm : "[unknown]";
}

void trail_start(struct stacks *stacks, struct trail *trail, const char *comm)
{
	trail->frames[0] = add_frame(stacks, FRAME_TASK, task_name(comm), NULL);
	trail->depth = 1;
}

void trail_start_thread(struct stacks *stacks, struct trail *trail, const char *comm, s32 pid,
			s32 tid)
{
	char key[2 + RUBATO_COMM_SIZE + 2 * OUTBUF_NUMBER_MAX + OUTBUF_SLACK] = { FRAME_TASK };
	char *name = key + 1, *ids, *end;

	if (!stacks->by_thread) {
		trail_start(stacks, trail, comm);
		return;
	}
	comm = task_name(comm);
	ids = put_literal(put_bytes(name, comm, strnlen(comm, RUBATO_COMM_SIZE)), " ");
	end = put_signed(put_literal(put_signed(ids, pid), "/"), tid);
	*end = '\0';
	if (!map_find(&stacks->frames, key, end - key)) {
		if (stacks->threads == THREADS_MAX)
			stpcpy(ids, "-1/-1");
		else
			stacks->threads++;
	}
	trail_start(stacks, trail, name);
}

void trail_add_label(struct stacks *stacks, struct trail *trail, enum label label)
{
	if (!stacks->labels[label])
		stacks->labels[label] = 1 +
					add_frame(stacks, FRAME_LABEL, label_names[label], NULL);
	trail->frames[trail->depth++] = stacks->labels[label] - 1;
}

static void add_frames(struct stacks *stacks, struct trail *trail, const struct stack_frame *frames,
		       size_t count)
{
	while (count--)
		trail->frames[trail->depth++] = number_of(stacks, &frames[count]);
}

bool trail_add_stack(struct stacks *stacks, struct trail *trail, const struct rubato_item *event)
{
	struct stack_frame frames[STACK_FRAMES_MAX];
	size_t count = item_stack(event, frames);

	if (count && item_stack_cut(event))
		trail_add_label(stacks, trail, LABEL_CUT_SHORT);
	add_frames(stacks, trail, frames, count);
	return count;
}

bool trail_add_kernel_stack(struct stacks *stacks, struct trail *trail,
			    const struct rubato_item *event)
{
	struct stack_frame frames[STACK_FRAMES_MAX];
	size_t count = item_stack(event, frames);

	while (count && frames[count - 1].user)
		count--;
	add_frames(stacks, trail, frames, count);
	return count;
}

struct path *stacks_path(struct stacks *stacks, const struct trail *trail)
{
	struct map_entry *entry;

	if (stacks->failed)
		return NULL;
	entry = map_add(&stacks->paths, trail->frames, trail->depth * sizeof(*trail->frames));
	stacks->failed = !entry;
	return map_value(entry);
}

const struct path *stacks_add_event(struct stacks *stacks, const struct rubato_item *event,
				    enum weight weight, u64 amount)
{
	const struct task *task = event->task;
	struct trail trail;
	struct path *path;

	trail_start_thread(stacks, &trail, task->comm, task->pid, task->tid);
	if (!trail_add_stack(stacks, &trail, event))
		return NULL;
	path = stacks_path(stacks, &trail);
	stacks_weigh(stacks, path, weight, amount);
	return path;
}

bool path_has_code(const struct stacks *stacks, const struct path *path)
{
	for (size_t at = 1; at < path_depth(path); at++)
		if (frame_is_code(path_frame(stacks, path, at)))
			return true;
	return false;
}

void stacks_drop_stackless_tasks(struct stacks *stacks, enum weight weight)
{
	CLEANUP(free) bool *has_stack = calloc(stacks->frames.count + 1, sizeof(*has_stack));
	struct path *path;

	if (!has_stack) {
		stacks->failed = true;
		return;
	}
	map_for_each(path, &stacks->paths)
		if (path->weights[weight] && path_has_code(stacks, path))
			has_stack[path_frame_number(path, 0)] = true;
	map_for_each(path, &stacks->paths) {
		if (has_stack[path_frame_number(path, 0)])
			continue;
		stacks->totals[weight] -= path->weights[weight];
		path->weights[weight] = 0;
	}
}

static int compare_ranks(const void *left, const void *right)
{
	const struct ranked_path *a = left, *b = right;

	if (a->weight != b->weight)
		return a->weight > b->weight ? -1 : 1;
	return a->number < b->number ? -1 : 1;
}

struct ranked_path *stacks_rank(const struct stacks *stacks, enum weight weight)
{
	struct ranked_path *ranked = calloc(stacks->paths.count + 1, sizeof(*ranked));
	const struct path *path;
	u32 count = 0;

	if (!ranked)
		return NULL;
	map_for_each(path, &stacks->paths) {
		if (!path->weights[weight])
			continue;
		ranked[count] = (struct ranked_path){ path, path->weights[weight], count };
		count++;
	}
	qsort(ranked, count, sizeof(*ranked), compare_ranks);
	return ranked;
}
