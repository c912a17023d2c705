// SPDX-License-Identifier: GPL-2.0-only
/* Takes rules from user space, and lets through only those that are safe to run in a probe. */
#include <linux/nospec.h>
#include <linux/siphash.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "kmod/core/part.h"
#include "kmod/rules/rule.h"
#include "kmod/rules/stack.h"
#include "kmod/rules/trigger.h"

/* Something that rules ask about a task. All that ask the same share its memos. */
struct rubato_question {
	struct rubato_question *next;
	u64 digest;
	struct rubato_memo __percpu *memos;
};

static bool valid_source(u8 source, u8 action)
{
	switch (source) {
	case RUBATO_SOURCE_NONE:
	case RUBATO_SOURCE_TID:
	case RUBATO_SOURCE_PID:
	case RUBATO_SOURCE_FOLLOWED:
	case RUBATO_SOURCE_COMM:
	case RUBATO_SOURCE_CGROUP:
		return true;
	case RUBATO_SOURCE_FIELD:
	case RUBATO_SOURCE_STRING:
	case RUBATO_SOURCE_CPU:
	case RUBATO_SOURCE_SELECTED:
		/* A selection depends on the task alone, and cannot refer to itself. */
		return action != RUBATO_ACTION_SELECT;
	case RUBATO_SOURCE_DURATION:
	case RUBATO_SOURCE_NOTES:
		return action == RUBATO_ACTION_SPAN_END;
	default:
		return false;
	}
}

static bool valid_operand(const struct rubato_operand *operand, u8 action)
{
	u8 flags = RUBATO_OPERAND_SIGNED |
		   (action == RUBATO_ACTION_SELECT ? 0 : RUBATO_OPERAND_OTHER);

	if (operand->source == RUBATO_SOURCE_FIELD &&
	    (!is_power_of_2(operand->size) || operand->size > sizeof(u64)))
		return false;
	return valid_source(operand->source, action) && !(operand->flags & ~flags) &&
	       operand->segment <= RUBATO_SEGMENTS_MAX && !operand->reserved;
}

static bool valid_jump(const struct rubato_rule *rule, unsigned int from, u16 to)
{
	return to >= RUBATO_STEP_REJECT || (to > from && to < rule->test_count);
}

static bool valid_step(const struct rubato_rule *rule, unsigned int index,
		       const struct rubato_step *step, const char *globs, u32 globs_size)
{
	if (step->operand.source >= RUBATO_SOURCE_FIRST_TEXT) {
		const char *glob;
		size_t room;

		if (step->low >= globs_size)
			return false;
		room = min_t(size_t, globs_size - step->low, RUBATO_GLOB_MAX);
		glob = globs + array_index_nospec((u32)step->low, globs_size);
		if (strnlen(glob, room) == room)
			return false;
	}
	return valid_operand(&step->operand, rule->action) && !step->reserved &&
	       valid_jump(rule, index, step->if_true) && valid_jump(rule, index, step->if_false);
}

static bool valid_request(const struct rubato_add_rule *request)
{
	u32 flags = 0;

	if (request->action == RUBATO_ACTION_FILTER)
		flags = RUBATO_RULE_SELECTED_ONLY | RUBATO_RULE_STACKS;
	if (request->action == RUBATO_ACTION_SPAN_BEGIN)
		flags = RUBATO_RULE_KEEP_EARLIER;
	if (request->action != RUBATO_ACTION_SELECT &&
	    (request->id < RUBATO_ID_MARK || request->id >= RUBATO_RULE_IDS))
		return false;
	return request->action <= RUBATO_ACTION_SPAN_END && !(request->request.flags & ~flags) &&
	       request->trigger < RUBATO_TRIGGERS_MAX && request->bit < 32 && !request->reserved &&
	       request->step_count <= RUBATO_STEPS_MAX && request->globs_size <= RUBATO_GLOBS_MAX &&
	       valid_operand(&request->key[0], RUBATO_ACTION_SPAN_BEGIN) &&
	       valid_operand(&request->key[1], RUBATO_ACTION_SPAN_BEGIN);
}

static u64 digest_of(u64 earlier, const void *data, size_t size)
{
	return siphash(data, size, &(siphash_key_t){ { earlier } });
}

static int find_memos(struct rubato_trace *trace, u64 digest, struct rubato_memo __percpu **memos)
{
	struct rubato_question *question = trace->questions;
	unsigned int count = 0;

	for (; question && question->digest != digest; question = question->next)
		count++;
	if (count == RUBATO_QUESTIONS_MAX)
		return -ENOSPC;
	if (!question) {
		question = kzalloc(sizeof(*question), GFP_KERNEL);
		if (!question)
			return -ENOMEM;
		*question = (struct rubato_question){ trace->questions, digest };
		trace->questions = question;
	}
	if (!question->memos)
		question->memos = __alloc_percpu(RUBATO_MEMOS * sizeof(**memos), sizeof(**memos));
	*memos = question->memos;
	return *memos ? 0 : -ENOMEM;
}

static const struct rubato_test *target_of(const struct rubato_rule *rule, u16 jump)
{
	if (jump >= RUBATO_STEP_REJECT)
		return jump == RUBATO_STEP_ACCEPT ? RUBATO_ACCEPT : RUBATO_REJECT;
	return &rule->tests[jump];
}

/* It passes if its value is 1. */
static struct rubato_test test_of(const struct rubato_rule *rule, struct rubato_operand operand)
{
	struct rubato_test test = { U32_MAX, operand, .mask = U64_MAX, .low = 1, .rule = rule };

	if (operand.source == RUBATO_SOURCE_FIELD && !operand.segment)
		test.end = operand.offset + operand.size;
	if (operand.source == RUBATO_SOURCE_FIELD && !(operand.flags & RUBATO_OPERAND_SIGNED))
		test.mask >>= 64 - 8 * operand.size;
	if (operand.source == RUBATO_SOURCE_SELECTED)
		test.memos = rule->trace->cpus->selected;
	if (rule->action == RUBATO_ACTION_SELECT)
		test.operand.flags |= RUBATO_OPERAND_OTHER;
	return test;
}

static int compile(struct rubato_rule *rule, struct rubato_test *test,
		   const struct rubato_step *step, const char *globs)
{
	u8 source = step->operand.source;

	*test = test_of(rule, step->operand);
	test->if_true = target_of(rule, step->if_true);
	test->if_false = target_of(rule, step->if_false);
	rule->reads_strings |= source == RUBATO_SOURCE_STRING;
	if (source < RUBATO_SOURCE_FIRST_TEXT) {
		test->mask &= step->mask;
		test->low = step->low;
		test->span = step->span;
		return 0;
	}
	rubato_glob_init(&test->glob, globs + step->low);
	/* The selection is remembered as a whole. */
	if (source == RUBATO_SOURCE_STRING || rule->action == RUBATO_ACTION_SELECT)
		return 0;
	return find_memos(rule->trace, digest_of(source, test->glob.pattern, test->glob.length),
			  &test->memos);
}

/* The tables are checked after they are copied, where user space cannot change them. */
static int fill(struct rubato_rule *rule, const struct rubato_add_rule *request)
{
	const struct rubato_step __user *steps = u64_to_user_ptr(request->steps);
	char *globs = (char *)&rule->tests[request->step_count];
	int error = 0;

	rule->first = request->step_count ? rule->tests : RUBATO_ACCEPT;
	rule->flags = request->request.flags;
	rule->id = request->id;
	rule->action = request->action;
	rule->trigger = array_index_nospec(request->trigger, RUBATO_TRIGGERS_MAX);
	rule->note = BIT(request->bit);
	rule->test_count = request->step_count;
	rule->key[0] = test_of(rule, request->key[0]);
	rule->key[1] = test_of(rule, request->key[1]);
	rule->selected = test_of(rule, (struct rubato_operand){ RUBATO_SOURCE_SELECTED });
	memcpy(rule->segments, request->segments, sizeof(rule->segments));
	if (copy_from_user(globs, u64_to_user_ptr(request->globs), request->globs_size))
		return -EFAULT;
	rule->digest = digest_of(rule->note, globs, request->globs_size);

	for (unsigned int i = 0; !error && i < rule->test_count; i++) {
		struct rubato_step step;

		if (copy_from_user(&step, &steps[i], sizeof(step)))
			return -EFAULT;
		if (!valid_step(rule, i, &step, globs, request->globs_size))
			return -EINVAL;
		error = compile(rule, &rule->tests[i], &step, globs);
		/* A task gives the same answer, however the event names it. */
		step.operand.flags &= ~RUBATO_OPERAND_OTHER;
		rule->digest = digest_of(rule->digest, &step, sizeof(step));
	}
	/* That is how a table says "never". */
	if (rule->test_count && rule->tests->if_true == rule->tests->if_false)
		rule->first = rule->tests->if_true;
	rule->selected.if_true = rule->first;
	rule->selected.if_false = RUBATO_REJECT;
	return error;
}

static struct rubato_rule **list_for(struct rubato_trace *trace,
				     const struct rubato_add_rule *request)
{
	struct rubato_rules *rules =
		&trace->rules[array_index_nospec(request->id, RUBATO_RULE_IDS)];

	if (request->action == RUBATO_ACTION_SELECT)
		return &trace->selection;
	return request->action == RUBATO_ACTION_FILTER ? &rules->filter : &rules->watch;
}

static int append(struct rubato_rule **place, struct rubato_rule *rule)
{
	for (unsigned int count = 1; *place; place = &(*place)->next) {
		if (rule->action < RUBATO_ACTION_FIRE)
			return -EEXIST;
		if (count++ == RUBATO_RULES_PER_ID)
			return -ENOSPC;
	}
	*place = rule;
	return 0;
}

static void free_list(struct rubato_rule *rule)
{
	while (rule) {
		struct rubato_rule *next = rule->next;

		free_list(rule->notes);
		free_list(rule->task_notes);
		kfree(rule);
		rule = next;
	}
}

/* Probes read rules with no lock, so an id gets its rules before it has any event. */
static bool too_late(const struct rubato_trace *trace, const struct rubato_add_rule *request)
{
	u32 state = trace->description.state;

	if (request->action == RUBATO_ACTION_SELECT)
		return state != RUBATO_STATE_NEW;
	if (state != RUBATO_STATE_NEW && request->id < RUBATO_ID_FIRST_FREE)
		return true;
	return state == RUBATO_STATE_STOPPED || rubato_parts_ask(uses_id, trace, request->id);
}

int rubato_rule_add(struct rubato_trace *trace, const struct rubato_add_rule *request)
{
	struct rubato_rule *rule, **list;
	size_t size;
	int error;

	if (!valid_request(request))
		return -EINVAL;
	if (too_late(trace, request))
		return -EBUSY;
	size = struct_size(rule, tests, request->step_count) + request->globs_size;
	if (trace->rule_bytes + size > RUBATO_RULE_BYTES_MAX)
		return -ENOSPC;
	if (!trace->rules)
		trace->rules = kvcalloc(RUBATO_RULE_IDS, sizeof(*trace->rules), GFP_KERNEL);
	if (!trace->rules)
		return -ENOMEM;
	list = list_for(trace, request);

	rule = kzalloc(size, GFP_KERNEL);
	if (!rule)
		return -ENOMEM;
	rule->trace = trace;
	error = fill(rule, request);
	if (!error && (rule->flags & RUBATO_RULE_STACKS))
		error = rubato_stacks_prepare(trace);
	if (!error && rule->action >= RUBATO_ACTION_FIRE)
		error = rubato_trigger_prepare(trace, rule, list);
	if (!error)
		error = append(list, rule);
	if (error) {
		free_list(rule);
		return error;
	}
	trace->rule_bytes += size;
	return 0;
}

void rubato_rules_free(struct rubato_trace *trace)
{
	for (unsigned int id = 0; trace->rules && id < RUBATO_RULE_IDS; id++) {
		free_list(trace->rules[id].filter);
		free_list(trace->rules[id].watch);
	}
	free_list(trace->selection);
	kvfree(trace->rules);
	while (trace->questions) {
		struct rubato_question *question = trace->questions;

		trace->questions = question->next;
		free_percpu(question->memos);
		kfree(question);
	}
}
