// SPDX-License-Identifier: MIT
#include "consumer/present/export/stacks.h"

#include <sys/param.h>

#include "consumer/read/item/stack.h"

#define FRAME_NAME_MAX 1024 /* the rest of a name is cut off */

bool stacks_are_sampled(const struct rubato_trace *trace)
{
	for (u32 i = 0; i < trace->type_count; i++)
		if (!strcmp(trace->types[i]->class->name, STACKS_SAMPLE))
			return true;
	return false;
}

static int add_frame(struct stacks *stacks, enum frame_kind kind, const char *name, u32 *number)
{
	char key[1 + FRAME_NAME_MAX], *end;
	struct map_entry *frame;

	key[0] = kind;
	end = mempcpy(key + 1, name, MIN(strlen(name), FRAME_NAME_MAX));
	frame = map_add(&stacks->frames, key, end - key);
	if (!frame)
		return -ENOMEM;
	*number = frame->number;
	return 0;
}

int stacks_add(struct stacks *stacks, const struct rubato_item *event)
{
	struct stack_frame frames[STACK_FRAMES_MAX];
	size_t count = item_stack(event, frames);
	u32 numbers[1 + STACK_FRAMES_MAX];
	char buffer[STACK_NAME_SIZE];
	struct map_entry *path;
	int ret;

	if (!count)
		return 0;
	ret = add_frame(stacks, FRAME_TASK, *event->task->comm ? event->task->comm : "[unknown]",
			&numbers[0]);
	for (size_t i = 0; !ret && i < count; i++)
		ret = add_frame(stacks, frames[i].user ? FRAME_USER : FRAME_KERNEL,
				stack_frame_name(&frames[i], buffer), &numbers[count - i]);
	path = ret ? NULL : map_add(&stacks->paths, numbers, (1 + count) * sizeof(*numbers));
	if (!path)
		return -ENOMEM;
	path->value[0]++;
	stacks->total++;
	return 0;
}

void cleanup_stacks(struct stacks *stacks)
{
	map_release(&stacks->frames);
	map_release(&stacks->paths);
}

static int compare_paths(const void *left, const void *right)
{
	const struct map_entry *const *a = left, *const *b = right;

	if (path_count(*a) != path_count(*b))
		return path_count(*a) > path_count(*b) ? -1 : 1;
	return (*a)->number < (*b)->number ? -1 : 1;
}

const struct map_entry **stacks_sorted(const struct stacks *stacks)
{
	const struct map_entry **paths = calloc(stacks->paths.count + 1, sizeof(*paths));

	if (!paths)
		return NULL;
	for (u32 i = 0; i < stacks->paths.count; i++)
		paths[i] = stacks->paths.entries[i];
	qsort(paths, stacks->paths.count, sizeof(*paths), compare_paths);
	return paths;
}
