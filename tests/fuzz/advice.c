// SPDX-License-Identifier: MIT
/* Advice from a receiver, and the rules of --allow. */
#include "consumer/plugin/policy.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	CLEANUP(free) char *text = fuzz_text(data, size);
	CLEANUP(policy) struct policy policy = { 0 };
	const struct policy_rule *rule;
	struct advice advice;
	struct error error;

	policy_add(&policy, text, &error);
	if (advice_decode(data, size, &advice, &error))
		return 0;
	assert(advice_size(&advice) == size && *advice_describe(&advice).text);
	policy_add(&policy, "frequency-floor=1GHz..2GHz", &error);
	rule = policy_next(&policy, &advice, NULL, &error);
	assert(!rule || !advice.value || (advice.value >= 1000000 && advice.value <= 2000000));
	return 0;
}
