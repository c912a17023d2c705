// SPDX-License-Identifier: GPL-2.0-only
/* Takes rules from user space, and lets through only those that are safe to run in a probe. */
#include <linux/nospec.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "kmod/core/part.h"
#include "kmod/rules/rule.h"
#include "kmod/rules/stack.h"
#include "kmod/rules/trigger.h"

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
	return to >= RUBATO_STEP_REJECT || (to > from && to < rule->step_count);
}

static bool valid_step(const struct rubato_rule *rule, unsigned int index, u32 globs_size)
{
	const struct rubato_step *step = &rule->steps[index];

	if (step->operand.source >= RUBATO_SOURCE_FIRST_TEXT) {
		const char *glob;
		size_t room;

		if (step->low >= globs_size)
			return false;
		room = min_t(size_t, globs_size - step->low, RUBATO_GLOB_MAX);
		glob = rule->globs + array_index_nospec((u32)step->low, globs_size);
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

/* The tables are checked after they are copied, where user space cannot change them. */
static int fill(struct rubato_rule *rule, const struct rubato_add_rule *request)
{
	char *globs = (char *)&rule->steps[request->step_count];

	rule->flags = request->request.flags;
	rule->action = request->action;
	rule->trigger = array_index_nospec(request->trigger, RUBATO_TRIGGERS_MAX);
	rule->bit = request->bit;
	rule->step_count = request->step_count;
	rule->globs = globs;
	memcpy(rule->key, request->key, sizeof(rule->key));
	memcpy(rule->segments, request->segments, sizeof(rule->segments));
	if (copy_from_user(rule->steps, u64_to_user_ptr(request->steps),
			   request->step_count * sizeof(*rule->steps)) ||
	    copy_from_user(globs, u64_to_user_ptr(request->globs), request->globs_size))
		return -EFAULT;

	for (unsigned int i = 0; i < rule->step_count; i++) {
		if (!valid_step(rule, i, request->globs_size))
			return -EINVAL;
		rule->reads_strings |= rule->steps[i].operand.source == RUBATO_SOURCE_STRING;
		rule->plain_steps = max(rule->plain_steps,
					rubato_match_plain_size(&rule->steps[i].operand));
	}
	return 0;
}

/* Returns the empty pointer that the rule goes into. */
static struct rubato_rule **place_of(struct rubato_trace *trace,
				     const struct rubato_add_rule *request)
{
	struct rubato_rules *rules =
		&trace->rules[array_index_nospec(request->id, RUBATO_RULE_IDS)];
	struct rubato_rule **place = &trace->selection;
	unsigned int count = 0;

	if (request->action == RUBATO_ACTION_FILTER) {
		place = &rules->filter;
	} else if (request->action != RUBATO_ACTION_SELECT) {
		for (place = &rules->watch; *place; place = &(*place)->next)
			count++;
	}
	if (count == RUBATO_RULES_PER_ID)
		return ERR_PTR(-ENOSPC);
	return *place ? ERR_PTR(-EEXIST) : place;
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
	struct rubato_rule *rule, **place;
	size_t size;
	int error;

	if (!valid_request(request))
		return -EINVAL;
	if (too_late(trace, request))
		return -EBUSY;
	size = struct_size(rule, steps, request->step_count) + request->globs_size;
	if (trace->rule_bytes + size > RUBATO_RULE_BYTES_MAX)
		return -ENOSPC;
	if (!trace->rules)
		trace->rules = kvcalloc(RUBATO_RULE_IDS, sizeof(*trace->rules), GFP_KERNEL);
	if (!trace->rules)
		return -ENOMEM;
	place = place_of(trace, request);
	if (IS_ERR(place))
		return PTR_ERR(place);

	rule = kzalloc(size, GFP_KERNEL);
	if (!rule)
		return -ENOMEM;
	error = fill(rule, request);
	if (!error && (rule->flags & RUBATO_RULE_STACKS))
		error = rubato_stacks_prepare(trace);
	if (!error && rule->action >= RUBATO_ACTION_FIRE)
		error = rubato_trigger_prepare(trace, rule, request->id);
	if (error) {
		kfree(rule);
		return error;
	}
	trace->rule_bytes += size;
	*place = rule;
	return 0;
}

static void free_list(struct rubato_rule *rule)
{
	while (rule) {
		struct rubato_rule *next = rule->next;

		kfree(rule);
		rule = next;
	}
}

void rubato_rules_free(struct rubato_trace *trace)
{
	for (unsigned int id = 0; trace->rules && id < RUBATO_RULE_IDS; id++) {
		free_list(trace->rules[id].filter);
		free_list(trace->rules[id].watch);
	}
	free_list(trace->selection);
	kvfree(trace->rules);
}
