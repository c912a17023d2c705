// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "consumer/base/cleanup.h"
#include "consumer/plugin/policy.h"

/* Byte for byte as docs/plugins.md specifies version 1. */
static const char version_1[] = "\x01\x09\x04\x00"
				"\0\0\0\0"
				"\0\0\x10\0\0\0\0\0"
				"\0\x10\0\0\0\0\0\0"
				"\x07\0\0\0\0\0\0\0"
				"cache\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
				"/a/b";

static void a_version_1_message_still_reads(void **state)
{
	struct advice advice;

	assert_int_equal(advice_decode(version_1, sizeof(version_1) - 1, &advice, NULL), 0);
	assert_string_equal(advice_describe(&advice).text, "prefetch 1 MiB from byte 4096 of /a/b");
	assert_string_equal(advice.plugin, "cache");
	assert_int_equal(advice.cause, 7);
}

static void malformed_messages_are_refused(void **state)
{
	static const struct {
		size_t at;
		char byte;
		const char *said;
	} faults[] = {
		{ 0, 2, "version" },	     { 1, 11, "kind" },		  { 1, 1, "does not have" },
		{ 2, 5, "length" },	     { 4, 1, "does not have" },	  { 10, 0, "no bytes" },
		{ 15, '\x80', "too large" }, { 23, '\x80', "too large" }, { 32, 0, "no plug-in" },
		{ 33, '\n', "no plug-in" },  { 64, 'x', "not absolute" }, { 65, 0, "NUL" },
	};
	struct advice advice;
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		char message[sizeof(version_1) - 1];

		memcpy(message, version_1, sizeof(message));
		message[faults[i].at] = faults[i].byte;
		assert_int_equal(advice_decode(message, sizeof(message), &advice, &error),
				 -EBADMSG);
		assert_non_null(strstr(error.cause, faults[i].said));
	}
	for (size_t size = 0; size < sizeof(version_1) - 1; size++)
		assert_int_equal(advice_decode(version_1, size, &advice, NULL), -EBADMSG);
}

static int verdict(const struct policy *policy, int kind, u64 value)
{
	struct error error = { 0 };

	policy_next(policy, &(struct advice){ .kind = kind, .value = value }, NULL, &error);
	return error.code;
}

static void nothing_is_allowed_by_default(void **state)
{
	for (int kind = RUBATO_ADVICE_MARK; kind < ADVICE_KINDS; kind++)
		assert_int_equal(verdict(&(struct policy){ 0 }, kind, 0), -EPERM);
}

static void ranges_hold_at_both_ends(void **state)
{
	CLEANUP(policy) struct policy policy = { 0 };

	assert_int_equal(policy_add(&policy, " Pause, FREQUENCY_FLOOR = 600 mhz .. 1.4GHz\r", NULL),
			 0);
	assert_int_equal(verdict(&policy, RUBATO_ADVICE_FREQUENCY_FLOOR, 599999), -ERANGE);
	assert_int_equal(verdict(&policy, RUBATO_ADVICE_FREQUENCY_FLOOR, 600000), 0);
	assert_int_equal(verdict(&policy, RUBATO_ADVICE_FREQUENCY_FLOOR, 1400000), 0);
	assert_int_equal(verdict(&policy, RUBATO_ADVICE_FREQUENCY_FLOOR, 1400001), -ERANGE);
	assert_int_equal(verdict(&policy, RUBATO_ADVICE_FREQUENCY_FLOOR, 0), 0);
	assert_int_equal(verdict(&policy, RUBATO_ADVICE_FREQUENCY_CAP, 600000), -EPERM);
	assert_int_equal(verdict(&policy, RUBATO_ADVICE_RESUME, 0), 0);
}

static void a_target_takes_the_rest(void **state)
{
	CLEANUP(policy) struct policy policy = { 0 };

	assert_int_equal(policy_add(&policy, "mark,prefetch=1M@/a,b@c=d", NULL), 0);
	assert_int_equal(policy.count, 2);
	assert_string_equal(policy.rules[1].target, "/a,b@c=d");
}

static void loose_rules_are_refused(void **state)
{
	static const char *const rules[] = {
		"",
		"all",
		"mark=1",
		"mark@x",
		"snapshot",
		"frequency-floor",
		"frequency-floor=2000",
		"frequency-floor=2GHz..1GHz",
		"frequency-cap=2GHz",
		"frequency-floor=1GHz@x",
		"readahead=0",
		"readahead=1M@sda",
		"prefetch=1M",
		"prefetch@/a",
		"drop-cache",
	};

	for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
		CLEANUP(policy) struct policy policy = { 0 };
		struct error error = { 0 };

		assert_int_equal(policy_add(&policy, rules[i], &error), -EINVAL);
		assert_true(error.usage && !policy.count);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_version_1_message_still_reads),
		cmocka_unit_test(malformed_messages_are_refused),
		cmocka_unit_test(nothing_is_allowed_by_default),
		cmocka_unit_test(ranges_hold_at_both_ends),
		cmocka_unit_test(a_target_takes_the_rest),
		cmocka_unit_test(loose_rules_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
