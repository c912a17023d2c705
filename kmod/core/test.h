/* SPDX-License-Identifier: GPL-2.0-only */
/* The tests that rules/ makes of a rule's steps. A probe can run those of plain fields. */
#ifndef RUBATO_KMOD_TEST_H
#define RUBATO_KMOD_TEST_H

#include "common/rules.h"
#include "kmod/core/small.h"

/* A text must start with the first `head` bytes of the pattern, and end with its last `tail`. */
struct rubato_glob {
	const char *pattern;
	u8 length;
	u8 head;
	u8 tail;
};

/* A checked rubato_step, ready to run. The value of a text is 1 if it matches the glob. */
struct rubato_test {
	u32 end; /* of an integer that comes before any string; else U32_MAX */
	struct rubato_operand operand;
	u64 mask; /* it also undoes the sign extension of an unsigned field */
	u64 low;
	u64 span;
	const struct rubato_test *if_true;
	const struct rubato_test *if_false;
	struct rubato_memo __percpu *memos; /* if the value is remembered for each task */
	const struct rubato_rule *rule;
	struct rubato_glob glob;
	u64 least_ns; /* in a SPAN_END: no shorter span is accepted from here */
};

/* A verdict stands in the place of a next test. It is a test of nothing, and has no rule. */
extern const struct rubato_test rubato_accept, rubato_reject;
#define RUBATO_ACCEPT (&rubato_accept)
#define RUBATO_REJECT (&rubato_reject)

#define rubato_load_before(end, type) (((const struct { type value; } __packed *)(end))[-1].value)

/* Extends the sign. */
static __always_inline s64 rubato_test_load(const u8 *end, u8 size)
{
	if (size == sizeof(s32))
		return rubato_load_before(end, s32);
	if (size > sizeof(s32))
		return rubato_load_before(end, s64);
	return size == sizeof(s16) ? rubato_load_before(end, s16) : rubato_load_before(end, s8);
}

static __always_inline bool rubato_test_holds(const struct rubato_test *test, u64 value)
{
	return (value & test->mask) - test->low <= test->span;
}

static __always_inline const struct rubato_test *rubato_test_next(const struct rubato_test *test,
								  u64 value)
{
	return rubato_test_holds(test, value) ? test->if_true : test->if_false;
}

static __always_inline bool rubato_is_verdict(const struct rubato_test *test)
{
	return !test->rule;
}

/* Returns the verdict, or the first test that is not of an integer before the payload's strings. */
static rubato_speed_inline const struct rubato_test *rubato_test_fields(
	const struct rubato_test *test, const u8 *data, u32 size)
{
	while (test->end <= size)
		test = rubato_test_next(test,
					rubato_test_load(data + test->end, test->operand.size));
	return test;
}

#endif
