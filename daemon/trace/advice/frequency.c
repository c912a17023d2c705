// SPDX-License-Identifier: MIT
#include "daemon/trace/advice/frequency.h"

#include <bsd/string.h>
#include <glob.h>
#include <stdint.h>
#include <sys/param.h>

#include "consumer/base/cleanup.h"
#include "daemon/recorder/recorder.h"
#include "daemon/trace/advice/apply.h"

#define POLICIES "/sys/devices/system/cpu/cpufreq/policy"

struct limit {
	struct limit *next;
	struct recorder *recorder;
	u8 kind;
	unsigned int policy;
	char plugin[ADVICE_NAME_SIZE];
};

/* Those that are online are "affected_cpus", and all of them "related_cpus". */
static bool read_cpus(unsigned int policy, const char *name, struct cpu_list *cpus)
{
	CLEANUP(fclose) FILE *file = NULL;
	char text[PATH_MAX];

	snprintf(text, sizeof(text), POLICIES "%u/%s", policy, name);
	file = fopen(text, "re");
	return file && fgets(text, sizeof(text), file) && !cpu_list_parse(text, cpus, NULL);
}

static bool is_subset(const struct cpu_list *part, const struct cpu_list *whole)
{
	for (size_t i = 0; i < ARRAY_SIZE(part->bits); i++)
		if (part->bits[i] & ~whole->bits[i])
			return false;
	return true;
}

/* Where it is in the list, or else the list's end. */
static struct limit **find(struct held_limits *limits, unsigned int policy, u8 kind)
{
	struct limit **place = &limits->list;

	while (*place && ((*place)->policy != policy || (*place)->kind != kind))
		place = &(*place)->next;
	return place;
}

static void lift(struct held_limits *limits, struct limit **place)
{
	CLEANUP(free) struct limit *limit = *place;
	char text[96];

	*place = limit->next;
	recorder_free(limit->recorder);
	snprintf(text, sizeof(text), "advice undone: the %s on cpufreq policy %u is lifted",
		 advice_kinds[limit->kind].name, limit->policy);
	limits->report(limits->context, text, false);
}

static int request(struct recorder *recorder, unsigned int policy, const struct advice *advice,
		   struct error *error)
{
	bool cap = advice->kind == RUBATO_ADVICE_FREQUENCY_CAP;
	struct cpu_list online = { 0 };
	u32 cpu = 0;
	int ret;

	if (!read_cpus(policy, "affected_cpus", &online) || !online.count)
		return error_set(error, -ENODEV, "the CPUs of policy %u are offline", policy);
	while (!cpu_list_has(&online, cpu))
		cpu++;
	ret = recorder->ops->limit_frequency(recorder, cpu, MIN(advice->value, INT32_MAX), cap);
	if (ret == -ENOTTY)
		return error_set(error, ret, "the loaded module is too old to limit a frequency");
	return ret ? error_errno(error, ret, "cannot limit cpufreq policy %u", policy) : 0;
}

static int add(struct limit **place, unsigned int policy, const struct advice *advice,
	       struct error *error)
{
	CLEANUP(recorder_free) struct recorder *recorder = NULL;
	CLEANUP(free) struct limit *limit = calloc(1, sizeof(*limit));
	int ret = recorder_open(RECORDER_MODULE, &recorder, error);

	if (ret)
		return ret;
	if (!limit)
		return error_no_memory(error);
	ret = request(recorder, policy, advice, error);
	if (ret)
		return ret;
	limit->recorder = TAKE(recorder);
	limit->kind = advice->kind;
	limit->policy = policy;
	*place = TAKE(limit);
	return 0;
}

static int limit_policy(struct held_limits *limits, unsigned int policy,
			const struct advice *advice, struct error *error)
{
	struct limit **place = find(limits, policy, advice->kind);
	int ret;

	if (!advice->value) {
		if (*place && !strcmp((*place)->plugin, advice->plugin))
			lift(limits, place);
		return 0;
	}
	if (*place)
		ret = request((*place)->recorder, policy, advice, error);
	else
		ret = add(place, policy, advice, error);
	if (!ret)
		strlcpy((*place)->plugin, advice->plugin, ADVICE_NAME_SIZE);
	return ret;
}

/* CPUs that share a policy change together, so the rule has to name them all. */
int limits_apply(struct held_limits *limits, const struct advice *advice,
		 const struct policy_rule *rule, struct error *error)
{
	bool exists = false, allowed = false;
	glob_t policies = { 0 };
	int ret = 0;

	glob(POLICIES "*", 0, NULL, &policies);
	for (size_t i = 0; i < policies.gl_pathc && !ret; i++) {
		unsigned int policy = strtoul(policies.gl_pathv[i] + strlen(POLICIES), NULL, 10);
		struct cpu_list cpus = { 0 };

		/* That fails if they are all offline. */
		if (!read_cpus(policy, "related_cpus", &cpus) ||
		    (advice->cpu != RUBATO_ALL_CPUS && !cpu_list_has(&cpus, advice->cpu)))
			continue;
		exists = true;
		if (rule->cpus.count && !is_subset(&cpus, &rule->cpus))
			continue;
		allowed = true;
		ret = limit_policy(limits, policy, advice, error);
	}
	globfree(&policies);
	if (!exists)
		return error_set(error, -ENODEV, "no cpufreq driver runs there");
	return allowed ? ret : apply_outside(advice, error);
}

void limits_undo(struct held_limits *limits, const char *plugin)
{
	struct limit **place = &limits->list;

	while (*place) {
		if (!plugin || !strcmp(plugin, (*place)->plugin))
			lift(limits, place);
		else
			place = &(*place)->next;
	}
}
