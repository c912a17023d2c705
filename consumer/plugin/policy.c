// SPDX-License-Identifier: MIT
#include "consumer/plugin/policy.h"

#include <ctype.h>

#include "consumer/base/array.h"
#include "consumer/base/cleanup.h"
#include "consumer/base/text/nearest.h"

static char *trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && isspace((u8)end[-1]))
		*--end = '\0';
	while (isspace((u8)*text))
		text++;
	return text;
}

static int find_kind(char *name, struct error *error)
{
	struct nearest nearest = { .typed = name };

	for (char *at = name; *at; at++)
		*at = *at == '_' ? '-' : tolower((u8)*at);
	for (int kind = RUBATO_ADVICE_MARK; kind < ADVICE_KINDS; kind++) {
		if (!strcmp(name, advice_kinds[kind].name))
			return kind;
		nearest_offer(&nearest, advice_kinds[kind].name);
	}
	error_usage(error, "'%s' is no kind of advice", name);
	nearest_remedy(&nearest,
		       "choose from mark, alert, snapshot, pause, frequency-floor, frequency-cap, "
		       "readahead, prefetch and drop-cache",
		       error);
	return -EINVAL;
}

static int refuse(const struct policy_rule *rule, const char *fault, struct error *error)
{
	static const char *const examples[ADVICE_KINDS] = {
		[RUBATO_ADVICE_SNAPSHOT] = "@flight",
		[RUBATO_ADVICE_FREQUENCY_FLOOR] = "=800MHz..2GHz",
		[RUBATO_ADVICE_FREQUENCY_CAP] = "=1GHz..3GHz@0-3",
		[RUBATO_ADVICE_READAHEAD] = "=128K..4M@/dev/sda",
		[RUBATO_ADVICE_PREFETCH] = "=64M@/srv/data",
		[RUBATO_ADVICE_DROP_CACHE] = "@/srv/data",
	};
	const char *name = advice_kinds[rule->kind].name;

	error_usage(error, "%s %s", name, fault);
	return error_remedy(error, "write it like %s%s", name, examples[rule->kind] ?: "");
}

static int parse_range(struct policy_rule *rule, char *text, struct error *error)
{
	enum advice_unit unit = advice_kinds[rule->kind].unit;
	char *dots;

	if (!unit || rule->kind == RUBATO_ADVICE_DROP_CACHE) {
		rule->most = ~0ULL;
		return text ? refuse(rule, "takes no range", error) : 0;
	}
	if (!text)
		return refuse(rule, "needs a range", error);
	dots = strstr(text, "..");
	/* The danger of a cap is at its low end. */
	if (!dots && rule->kind == RUBATO_ADVICE_FREQUENCY_CAP)
		return refuse(rule, "needs both ends of its range", error);
	if (dots)
		*dots = '\0';
	if ((dots && advice_parse_value(unit, text, &rule->least, error)) ||
	    advice_parse_value(unit, dots ? dots + 2 : text, &rule->most, error))
		return error_code(error);
	if (!rule->most || rule->least > rule->most)
		return refuse(rule, "has an empty range", error);
	return 0;
}

static int parse_target(struct policy_rule *rule, const char *text, struct error *error)
{
	enum advice_subject subject = advice_kinds[rule->kind].subject;

	if (subject == ADVICE_OF_NOTHING || subject == ADVICE_OF_WORDS)
		return text ? refuse(rule, "takes no target", error) : 0;
	if (!text && (subject == ADVICE_OF_CPU || subject == ADVICE_OF_DEVICE))
		return 0;
	if (subject == ADVICE_OF_CPU)
		return cpu_list_parse(text, &rule->cpus, error);
	if (subject == ADVICE_OF_TRACE && (!text || !*text))
		return refuse(rule, "needs the name of a flight recorder", error);
	if (subject != ADVICE_OF_TRACE && (!text || *text != '/'))
		return refuse(rule, "needs an absolute path after @", error);
	rule->target = strdup(text);
	return rule->target ? 0 : error_no_memory(error);
}

static int add_rule(struct policy *policy, char *text, const char *target, struct error *error)
{
	struct policy_rule rule = { 0 };
	int kind = find_kind(trim(strsep(&text, "=")), error), ret;

	if (kind < 0)
		return kind;
	if (array_grow(&policy->rules, policy->count, sizeof(rule)))
		return error_no_memory(error);
	rule.kind = kind == RUBATO_ADVICE_RESUME ? RUBATO_ADVICE_PAUSE : kind;
	ret = parse_range(&rule, text, error) ?: parse_target(&rule, target, error);
	if (!ret)
		policy->rules[policy->count++] = rule;
	return ret;
}

int policy_add(struct policy *policy, const char *text, struct error *error)
{
	CLEANUP(free) char *copy = strdup(text);
	char *target = copy, *rest;
	int ret = 0;

	if (!copy)
		return error_no_memory(error);
	rest = strsep(&target, "@");
	while (rest && !ret) {
		char *rule = strsep(&rest, ",");

		ret = add_rule(policy, rule, target && !rest ? trim(target) : NULL, error);
	}
	return ret;
}

void cleanup_policy(struct policy *policy)
{
	for (size_t i = 0; i < policy->count; i++)
		free(policy->rules[i].target);
	free(policy->rules);
}

const struct policy_rule *policy_next(const struct policy *policy, const struct advice *advice,
				      const struct policy_rule *previous, struct error *error)
{
	int kind = advice->kind == RUBATO_ADVICE_RESUME ? RUBATO_ADVICE_PAUSE : advice->kind;
	enum advice_unit unit = advice_kinds[kind].unit;
	const struct policy_rule *missed = NULL;

	for (size_t i = previous ? previous - policy->rules + 1 : 0; i < policy->count; i++) {
		const struct policy_rule *rule = &policy->rules[i];

		if (rule->kind != kind)
			continue;
		if (advice_is_undoing(advice) ||
		    (advice->value >= rule->least && advice->value <= rule->most))
			return rule;
		missed = rule;
	}
	if (!previous && missed)
		error_set(error, -ERANGE, "--allow permits only %s to %s",
			  advice_value(unit, missed->least).text,
			  advice_value(unit, missed->most).text);
	else if (!previous)
		error_set(error, -EPERM, "--allow does not name %s", advice_kinds[kind].name);
	return NULL;
}
