// SPDX-License-Identifier: MIT
#include "daemon/recorder/ftrace/rules/match.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "consumer/base/map.h"

#define NOWHERE (UINT32_MAX / 2)

struct rule *rule_new(const struct rubato_add_rule *request)
{
	size_t steps_size = request->step_count * sizeof(struct rubato_step);
	struct rule *rule = calloc(1, sizeof(*rule) + steps_size + request->globs_size);
	char *globs;

	if (!rule)
		return NULL;
	globs = (char *)rule->steps + steps_size;
	rule->head = *request;
	rule->globs = globs;
	memcpy(rule->steps, (const void *)(uintptr_t)request->steps, steps_size);
	memcpy(globs, (const void *)(uintptr_t)request->globs, request->globs_size);
	return rule;
}

void rule_free_list(struct rule *rule)
{
	while (rule) {
		struct rule *next = rule->next;

		free(rule);
		rule = next;
	}
}

bool rule_reads_strings(const struct rule *rule)
{
	for (u32 i = 0; i < rule->head.step_count; i++)
		if (rule->steps[i].operand.source == RUBATO_SOURCE_STRING)
			return true;
	return false;
}

/* The field's offset, which may be past the payload's end. */
static u32 locate(const struct rule *rule, const struct rubato_operand *operand,
		  const struct packed_event *event)
{
	const char *payload = event->payload;
	u32 at = 0;

	for (u32 i = 0; i < operand->segment; i++) {
		const struct rubato_segment_shape *shape = &rule->head.segments[i];
		u16 count;

		at += shape->fixed;
		if (at + (shape->element ? sizeof(count) : 1) > event->size)
			return NOWHERE;
		if (shape->element) {
			memcpy(&count, payload + at, sizeof(count));
			at += sizeof(count) + MIN((u32)count * shape->element, event->size);
		} else {
			at += strnlen(payload + at, event->size - at) + 1;
		}
	}
	return at + operand->offset;
}

static bool read_field(const struct rule *rule, const struct rubato_operand *operand,
		       const struct packed_event *event, u64 *value)
{
	u32 at = locate(rule, operand, event);
	int spare = 64 - 8 * operand->size;

	if (at + operand->size > event->size)
		return false;
	*value = 0;
	memcpy(value, (const u8 *)event->payload + at, operand->size);
	if (operand->flags & RUBATO_OPERAND_SIGNED)
		*value = (s64)(*value << spare) >> spare;
	return true;
}

static const struct packed_task *task_of(const struct rubato_operand *operand,
					 const struct subject *subject)
{
	return operand->flags & RUBATO_OPERAND_OTHER ? subject->event->other : subject->event->task;
}

static bool is_followed(const struct selected_tasks *tasks, const struct packed_task *task)
{
	u32 pid = task->record.pid;

	return tasks->followed && pid < PID_LIMIT && isset(tasks->followed, pid);
}

static bool read_number(const struct rule *rule, const struct rubato_operand *operand,
			const struct subject *subject, u64 *value)
{
	const struct packed_task *task = task_of(operand, subject);

	switch (operand->source) {
	case RUBATO_SOURCE_FIELD:
		return read_field(rule, operand, subject->event, value);
	case RUBATO_SOURCE_CPU:
		*value = subject->cpu;
		return true;
	case RUBATO_SOURCE_DURATION:
		*value = subject->duration_ns;
		return true;
	case RUBATO_SOURCE_NOTES:
		*value = subject->notes;
		return true;
	case RUBATO_SOURCE_TID:
		*value = task ? task->record.tid : 0;
		return task;
	case RUBATO_SOURCE_PID:
		*value = task ? task->record.pid : 0;
		return task && task->record.pid >= 0;
	case RUBATO_SOURCE_FOLLOWED:
		*value = task && is_followed(subject->tasks, task);
		return task;
	case RUBATO_SOURCE_SELECTED:
		*value = task && selected_has(subject->tasks, task);
		return task;
	default:
		*value = 0;
		return true;
	}
}

/* NULL if the event does not have it. */
static const char *read_text(const struct rule *rule, const struct rubato_operand *operand,
			     const struct subject *subject)
{
	const struct packed_task *task = task_of(operand, subject);
	const struct packed_event *event = subject->event;
	const char *payload = event->payload;
	u32 at;

	if (operand->source == RUBATO_SOURCE_COMM)
		return task && memchr(task->record.comm, '\0', RUBATO_COMM_SIZE) ?
			       task->record.comm :
			       NULL;
	if (operand->source == RUBATO_SOURCE_CGROUP)
		return task ? task->cgroup_path ?: (task->record.cgroup ? "/" : "") : NULL;
	at = locate(rule, operand, event);
	if (at >= event->size || !memchr(payload + at, '\0', event->size - at))
		return NULL;
	return payload + at;
}

static bool step_passes(const struct rule *rule, const struct rubato_step *step,
			const struct subject *subject)
{
	const char *text;
	u64 value;

	if (step->operand.source < RUBATO_SOURCE_FIRST_TEXT)
		return read_number(rule, &step->operand, subject, &value) &&
		       (value & step->mask) - step->low <= step->span;
	text = read_text(rule, &step->operand, subject);
	return text && !fnmatch(rule->globs + step->low, text, 0);
}

bool rule_passes(const struct rule *rule, const struct subject *subject)
{
	u32 at = rule->head.step_count ? 0 : RUBATO_STEP_ACCEPT;

	while (at < rule->head.step_count) {
		const struct rubato_step *step = &rule->steps[at];

		at = step_passes(rule, step, subject) ? step->if_true : step->if_false;
	}
	return at == RUBATO_STEP_ACCEPT;
}

bool rule_key(const struct rule *rule, int part, const struct subject *subject, u64 *value)
{
	const struct rubato_operand *operand = &rule->head.key[part];
	const char *text;

	if (operand->source < RUBATO_SOURCE_FIRST_TEXT)
		return read_number(rule, operand, subject, value);
	text = read_text(rule, operand, subject);
	*value = text ? map_hash((const u8 *)text, strlen(text)) : 0;
	return text;
}

/* A task's key changes with all that a selection can ask. Only the idle tasks share one. */
bool selected_has(struct selected_tasks *tasks, const struct packed_task *task)
{
	const struct packed_event event = { .task = task };
	__auto_type verdict = &tasks->verdicts[task->key % VERDICTS];

	if (!tasks->rule)
		return true;
	if (verdict->key != task->key || task->key == PACKER_IDLE_KEY) {
		verdict->key = task->key;
		verdict->is_selected = rule_passes(tasks->rule,
						   &(struct subject){ tasks, .event = &event });
	}
	return verdict->is_selected;
}

int selected_follow(struct selected_tasks *tasks, s32 pid)
{
	if ((u32)pid >= PID_LIMIT)
		return -ESRCH;
	setbit(tasks->followed, pid);
	return 0;
}

void selected_note_birth(struct selected_tasks *tasks, const struct packed_task *parent,
			 const struct packed_task *child)
{
	u32 pid = child->record.pid;

	if (!tasks->followed || pid >= PID_LIMIT)
		return;
	if (is_followed(tasks, parent))
		setbit(tasks->followed, pid);
	else
		clrbit(tasks->followed, pid);
}

void selected_release(struct selected_tasks *tasks)
{
	free(tasks->rule);
	if (tasks->followed)
		munmap(tasks->followed, FOLLOWED_SIZE);
}
