// SPDX-License-Identifier: GPL-2.0-only
/*
 * Floors and caps on a CPU's frequency, for advice. Each is a request of its own, beside those of
 * the user and of the cooling. Sysfs shows only what they all come to, so a limit that was written
 * there could not be put back.
 */
#include <linux/cpufreq.h>
#include <linux/cred.h>

#include "kmod/core/limit.h"

/* No limit holds a reference to its policy: that would keep the driver from unloading. */
static LIST_HEAD(limits);
static DEFINE_MUTEX(lock);

static void remove_request(struct rubato_limit *limit)
{
	freq_qos_remove_request(&limit->request);
	list_del(&limit->node);
	limit->policy = NULL;
}

static int on_policy(struct notifier_block *block, unsigned long event, void *policy)
{
	struct rubato_limit *limit, *next;

	if (event != CPUFREQ_REMOVE_POLICY)
		return NOTIFY_DONE;
	mutex_lock(&lock);
	list_for_each_entry_safe(limit, next, &limits, node)
		if (limit->policy == policy)
			remove_request(limit);
	mutex_unlock(&lock);
	return NOTIFY_OK;
}

static struct notifier_block policies = { .notifier_call = on_policy };

/* This fails only where cpufreq is switched off, and then there are no policies. */
void rubato_limits_init(void)
{
	cpufreq_register_notifier(&policies, CPUFREQ_POLICY_NOTIFIER);
}

void rubato_limits_exit(void)
{
	cpufreq_unregister_notifier(&policies, CPUFREQ_POLICY_NOTIFIER);
}

/* cpufreq takes requests in from a work item. */
static void settle_and_put(struct cpufreq_policy *policy)
{
	if (!policy)
		return;
	flush_work(&policy->update);
	cpufreq_cpu_put(policy);
}

static int place(struct rubato_limit *limit, struct cpufreq_policy *policy,
		 enum freq_qos_req_type type, s32 khz)
{
	int result;

	if (limit->policy && (limit->policy != policy || limit->request.type != type))
		return -EBUSY;
	if (limit->policy)
		return min(freq_qos_update_request(&limit->request, khz), 0);
	result = freq_qos_add_request(&policy->constraints, &limit->request, type, khz);
	if (result < 0)
		return result;
	limit->policy = policy;
	list_add(&limit->node, &limits);
	return 0;
}

int rubato_limit_set(struct rubato_limit *limit, const struct rubato_limit_frequency *request)
{
	bool is_cap = request->request.flags & RUBATO_LIMIT_CAP;
	struct cpufreq_policy *policy;
	int error = -ENODEV;

	/* The same who may write the limits in sysfs. */
	if (!uid_eq(current_fsuid(), GLOBAL_ROOT_UID) && !capable(CAP_DAC_OVERRIDE))
		return -EACCES;
	if (!request->khz || request->khz > S32_MAX)
		return -EINVAL;
	if (request->cpu >= nr_cpu_ids || !cpu_possible(request->cpu))
		return -ENODEV;

	/* A policy that can still be found has yet to pass on_policy(). */
	mutex_lock(&lock);
	policy = cpufreq_cpu_get(request->cpu);
	if (policy)
		error = place(limit, policy, is_cap ? FREQ_QOS_MAX : FREQ_QOS_MIN, request->khz);
	mutex_unlock(&lock);
	settle_and_put(policy);
	return error;
}

void rubato_limit_lift(struct rubato_limit *limit)
{
	struct cpufreq_policy *policy = NULL;

	mutex_lock(&lock);
	if (limit->policy) {
		policy = cpufreq_cpu_get(READ_ONCE(limit->policy->cpu));
		remove_request(limit);
	}
	mutex_unlock(&lock);
	settle_and_put(policy);
}
