// SPDX-License-Identifier: GPL-2.0-only
/* The operands that take more than a load: fields after strings, texts, and facts about tasks. */
#include <linux/glob.h>
#include <linux/jhash.h>
#include <linux/nospec.h>

#include "kmod/rules/follow.h"
#include "kmod/rules/match.h"

/* The offset of the operand's field, which may be past the payload's end. */
static u32 locate(const struct rubato_rule *rule, const struct rubato_operand *operand,
		  const struct rubato_subject *subject)
{
	u32 at = 0;

	for (unsigned int i = 0; i < operand->segment; i++) {
		const struct rubato_segment_shape *shape = &rule->segments[i];
		u16 count;

		at += shape->fixed;
		if (at + (shape->element ? sizeof(count) : 1) > subject->size)
			return U32_MAX / 2;
		at = array_index_nospec(at, subject->size);
		if (shape->element) {
			memcpy(&count, subject->data + at, sizeof(count));
			at += sizeof(count) +
			      min_t(u32, (u32)count * shape->element, subject->size);
		} else {
			at += strnlen((const char *)subject->data + at, subject->size - at) + 1;
		}
	}
	return at + operand->offset;
}

static const char *string_field(const struct rubato_subject *subject, u32 at)
{
	if (at == subject->size)
		return subject->text;
	if (at > subject->size)
		return NULL;
	at = array_index_nospec(at, subject->size);
	if (!memchr(subject->data + at, '\0', subject->size - at))
		return NULL;
	return (const char *)subject->data + at;
}

static const struct task_struct *task_of(const struct rubato_rule *rule,
					 const struct rubato_operand *operand,
					 const struct rubato_subject *subject)
{
	if (operand->flags & RUBATO_OPERAND_OTHER)
		return subject->other;
	if (subject->hint && subject->hint->waiter && rule->action >= RUBATO_ACTION_SPAN_NOTE)
		return subject->hint->waiter;
	return current;
}

/* With a glob, whether the text matches it; with none, a hash of the text. */
static u64 examine(const char *text, const char *glob)
{
	return glob ? glob_match(glob, text) : jhash(text, strlen(text), 0);
}

/* A function of its own, so that only this case has the path on its stack. */
static noinline u64 examine_cgroup(const struct task_struct *task, const char *glob)
{
	char path[RUBATO_CGROUP_PATH_MAX];
	struct cgroup *cgroup;
	u64 id;

	cgroup = rubato_host_task_cgroup(task, &id);
	if (cgroup)
		rubato_host_cgroup_path(cgroup, path);
	return examine(cgroup ? path : "/", glob);
}

static bool examine_text(const struct rubato_rule *rule, const struct rubato_operand *operand,
			 const struct rubato_subject *subject, const char *glob, u64 *result)
{
	const struct task_struct *task = task_of(rule, operand, subject);
	char comm[RUBATO_COMM_SIZE + 1] = {};
	const char *text = comm;

	if (!task)
		return false;
	if (operand->source == RUBATO_SOURCE_CGROUP) {
		*result = examine_cgroup(task, glob);
		return true;
	}
	if (operand->source == RUBATO_SOURCE_COMM)
		memcpy(comm, task->comm, RUBATO_COMM_SIZE);
	else
		text = string_field(subject, locate(rule, operand, subject));
	if (text)
		*result = examine(text, glob);
	return text;
}

bool rubato_match_value(const struct rubato_rule *rule, const struct rubato_operand *operand,
			const struct rubato_subject *subject, u64 *value)
{
	const struct task_struct *task = task_of(rule, operand, subject);
	u32 at;

	if (!task)
		return false;
	switch (operand->source) {
	case RUBATO_SOURCE_NONE:
		*value = 0;
		return true;
	case RUBATO_SOURCE_FIELD:
		at = locate(rule, operand, subject);
		if (at + operand->size > subject->size)
			return false;
		at = array_index_nospec(at, subject->size);
		*value = rubato_match_load(subject->data + at, operand);
		return true;
	case RUBATO_SOURCE_CPU:
		*value = smp_processor_id();
		return true;
	case RUBATO_SOURCE_TID:
		*value = task->pid;
		return true;
	case RUBATO_SOURCE_PID:
		*value = task->tgid;
		return true;
	case RUBATO_SOURCE_FOLLOWED:
		*value = rubato_is_followed(subject->trace, task);
		return true;
	case RUBATO_SOURCE_SELECTED:
		*value = rubato_task_selected(subject->trace, task);
		return true;
	default:
		return examine_text(rule, operand, subject, NULL, value);
	}
}

bool rubato_match_step(const struct rubato_rule *rule, const struct rubato_step *step,
		       const struct rubato_subject *subject)
{
	u64 value;

	if (step->operand.source >= RUBATO_SOURCE_FIRST_TEXT)
		return examine_text(rule, &step->operand, subject, rule->globs + step->low,
				    &value) &&
		       value;
	return rubato_match_value(rule, &step->operand, subject, &value) &&
	       rubato_match_range(step, value);
}

bool rubato_match_task(struct rubato_trace *trace, const struct task_struct *task)
{
	const struct rubato_subject subject = { .other = task, .trace = trace };
	const struct rubato_rule *rule = trace->selection;
	/* First, so that a verdict on a task that changes meanwhile is not found again. */
	u64 key = rubato_host_task_key(task);
	unsigned int next = rule && rule->step_count ? 0 : RUBATO_STEP_ACCEPT;

	barrier();
	while (next < RUBATO_STEP_REJECT) {
		struct rubato_step step = rule->steps[next];

		step.operand.flags |= RUBATO_OPERAND_OTHER;
		next = rubato_match_step(rule, &step, &subject) ? step.if_true : step.if_false;
	}
	this_cpu_write(trace->cpus->verdict, key << 1 | (next == RUBATO_STEP_ACCEPT));
	return next == RUBATO_STEP_ACCEPT;
}
