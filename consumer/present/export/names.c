// SPDX-License-Identifier: MIT
#include "consumer/present/export/names.h"

int integer_field(const struct schema_class *class, const char *name)
{
	int index = schema_field_index(class, name);

	return index >= 0 && class->fields[index].type == SCHEMA_INTEGER ? index : -ENOENT;
}

struct vector vector_of(const struct schema_class *class)
{
	const char *name = name_after(class, "irq_vectors:");
	const char *last = name ? strrchr(name, '_') : NULL;
	struct vector vector = { .name = name, .field = integer_field(class, "vector") };

	if (!last || vector.field < 0)
		return vector;
	vector.name_length = last - name;
	if (!strcmp(last, "_entry"))
		vector.end = VECTOR_ENTRY;
	else if (!strcmp(last, "_exit"))
		vector.end = VECTOR_EXIT;
	return vector;
}

bool takes_all_switches(const struct model *model)
{
	const struct selector *selector = &model->selector;

	for (u32 i = 0; i < model->trace->type_count; i++)
		if (!strcmp(model->trace->types[i]->class->name, "sched:sched_switch"))
			return selector->types[i] && !selector->by_task && !selector->where;
	return false;
}

int roll_add(struct map *roll, const struct task *task)
{
	struct task *known;

	if (!task || task->tid <= 0 || task->pid <= 0)
		return 0;
	known = map_value(map_add(roll, &task->tid, sizeof(task->tid)));
	if (!known)
		return -ENOMEM;
	if (known->pid == task->pid && !memcmp(known->comm, task->comm, RUBATO_COMM_SIZE))
		return 0;
	*known = *task;
	return 1;
}

int roll_call(struct map *roll, const struct rubato_item *event,
	      void (*introduce)(void *context, const struct rubato_item *event,
				const struct task *task),
	      void *context)
{
	const struct schema_class *class = event->type->class;
	int ret = roll_add(roll, event->task);

	if (ret > 0)
		introduce(context, event, event->task);
	for (u32 i = 0; ret >= 0 && event->tasks && i < class->field_count; i++) {
		const struct schema_field *field = &class->fields[i];
		const struct task *task;

		if (field->type != SCHEMA_COMM || field->task_index < 0)
			continue;
		task = task_table_find(event->tasks, (s32)field_number(event, field->task_index));
		ret = roll_add(roll, task);
		if (ret > 0)
			introduce(context, event, task);
	}
	return ret < 0 ? ret : 0;
}
