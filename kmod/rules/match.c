// SPDX-License-Identifier: GPL-2.0-only
/* The values that are not at hand: fields after strings, texts, and what no memo holds yet. */
#include <linux/jhash.h>
#include <linux/nospec.h>
#include <asm/word-at-a-time.h>

#include "kmod/rules/follow.h"
#include "kmod/rules/match.h"

/* strnlen(), a word at a time. */
static rubato_speed_inline u32 length_within(const u8 *text, u32 room)
{
	const struct word_at_a_time constants = WORD_AT_A_TIME_CONSTANTS;
	u32 at = 0;

	for (; at + sizeof(long) <= room; at += sizeof(long)) {
		unsigned long word, zeros;

		__builtin_memcpy(&word, text + at, sizeof(word));
		if (has_zero(word, &zeros, &constants)) {
			zeros = create_zero_mask(prep_zero_mask(word, zeros, &constants));
			return at + find_zero(zeros);
		}
	}
	while (at < room && text[at])
		at++;
	return at;
}

/* The offset of the test's field, which may be past the payload's end. */
static __always_inline u32 locate(const struct rubato_test *test,
				  const struct rubato_subject *subject)
{
	u32 at = 0;

	for (unsigned int i = 0; i < test->operand.segment; i++) {
		const struct rubato_segment_shape *shape = &test->rule->segments[i];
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
			at += length_within(subject->data + at, subject->size - at) + 1;
		}
	}
	return at + test->operand.offset;
}

static_assert(RUBATO_GLOB_MAX - 1 <= U8_MAX);

void rubato_glob_init(struct rubato_glob *glob, const char *pattern)
{
	static const char special[] = "*?[]\\";

	*glob = (struct rubato_glob){ pattern, strlen(pattern), strcspn(pattern, special) };
	while (glob->head + glob->tail < glob->length &&
	       !strchr(special, pattern[glob->length - glob->tail - 1]))
		glob->tail++;
}

static rubato_speed_inline bool same_bytes(const char *one, const char *other, u32 size)
{
	if (size < sizeof(long)) {
		for (u32 at = 0; at < size; at++)
			if (one[at] != other[at])
				return false;
		return true;
	}
	for (u32 end = sizeof(long); end < size; end += sizeof(long))
		if (rubato_load_before(one + end, long) != rubato_load_before(other + end, long))
			return false;
	return rubato_load_before(one + size, long) == rubato_load_before(other + size, long);
}

/* For what follows a '['. Returns the set's ']', or NULL if it has none and so is no set. */
static const u8 *search_set(const u8 *set, u8 byte, bool *found)
{
	bool negated = *set == '!', listed = false;
	const u8 *first = set + negated, *at = first;

	while (*at && (*at != ']' || at == first)) {
		const u8 *last = at[1] == '-' && at[2] && at[2] != ']' ? at + 2 : at;

		listed |= *at <= byte && byte <= *last;
		at = last + 1;
	}
	*found = listed != negated;
	return *at ? at : NULL;
}

/* Returns what follows the pattern's first element, or NULL if that does not stand for the byte. */
static __always_inline const u8 *take_byte(const u8 *pattern, u8 byte)
{
	if (*pattern == '?')
		return pattern + 1;
	if (*pattern == '[') {
		bool found;
		const u8 *end = search_set(pattern + 1, byte, &found);

		if (end)
			return found ? end + 1 : NULL;
	}
	pattern += *pattern == '\\';
	return *pattern == byte ? pattern + 1 : NULL;
}

/*
 * What follows a star may as well match as early as it can, so only the last star is ever tried
 * again. The kernel's glob_match() is slower, and in some releases a set takes the text's NUL.
 */
static noinline bool matches_rest(const u8 *pattern, const u8 *text)
{
	const u8 *after_star = NULL, *retry = NULL;

	for (;;) {
		if (*pattern == '*') {
			after_star = ++pattern;
			if (!*pattern)
				return true;
			retry = text;
		} else if (!*text) {
			return !*pattern;
		} else if ((pattern = take_byte(pattern, *text))) {
			text++;
		} else if (after_star) {
			do {
				if (!*++retry)
					return false;
			} while (!(pattern = take_byte(after_star, *retry)));
			text = retry + 1;
		} else {
			return false;
		}
	}
}

/* The literal ends, which are compared by words, settle most texts. */
static __always_inline bool matches(const struct rubato_glob *glob, const char *text, u32 length)
{
	const char *tail = glob->pattern + glob->length - glob->tail;
	const char *star = glob->pattern + glob->head;

	if (glob->head == glob->length)
		return length == glob->length && same_bytes(text, glob->pattern, length);
	if (length < glob->head + glob->tail || !same_bytes(text, glob->pattern, glob->head) ||
	    !same_bytes(text + length - glob->tail, tail, glob->tail))
		return false;
	if (*star == '*' && star + 1 == tail)
		return true;
	return matches_rest((const u8 *)star, (const u8 *)text + glob->head);
}

/* For the key of a span. */
static noinline u32 hash_of(const char *text, u32 length)
{
	return IS_ENABLED(RUBATO_HAS_TRIGGERS) ? jhash(text, length, 0) : 0;
}

static rubato_speed_inline u32 value_of_text(const struct rubato_test *test, const char *text,
					     u32 length)
{
	return test->glob.pattern ? matches(&test->glob, text, length) : hash_of(text, length);
}

/* A function of its own, so that only this case has the text on its stack. */
static noinline u32 value_of_task_text(const struct rubato_test *test,
				       const struct task_struct *task)
{
	char text[RUBATO_CGROUP_PATH_MAX];
	struct cgroup *cgroup;
	u64 id;

	if (test->operand.source == RUBATO_SOURCE_COMM) {
		memcpy(text, task->comm, RUBATO_COMM_SIZE);
		text[RUBATO_COMM_SIZE] = '\0';
	} else if ((cgroup = rubato_host_task_cgroup(task, &id))) {
		rubato_host_cgroup_path(cgroup, text);
	} else {
		strscpy(text, "/", sizeof(text));
	}
	return value_of_text(test, text, strlen(text));
}

static noinline bool value_of_task(const struct rubato_test *test,
				   const struct rubato_subject *subject, u64 *value)
{
	const struct task_struct *task = rubato_match_whom(test, subject);
	u64 key;

	if (rubato_match_context(test, subject, value))
		return true;
	if (!task)
		return false;
	key = rubato_memo_key(task);
	if (test->operand.source == RUBATO_SOURCE_NONE)
		*value = 0;
	else if (test->operand.source == RUBATO_SOURCE_FOLLOWED)
		*value = rubato_is_followed(test->rule->trace, task);
	else if (test->operand.source == RUBATO_SOURCE_SELECTED)
		*value = rubato_match_task(test->rule->trace, task);
	else if (test->memos)
		*value = rubato_memo_keep(rubato_memo_of(test->memos, task), task,
					  RUBATO_SOLE_QUESTION, key,
					  value_of_task_text(test, task));
	else
		*value = value_of_task_text(test, task);
	return true;
}

static rubato_speed_inline bool value_of(const struct rubato_test *test,
					 const struct rubato_subject *subject, u64 *value)
{
	u32 at, length, size = subject->size;
	const char *text;

	if (test->operand.source != RUBATO_SOURCE_STRING &&
	    test->operand.source != RUBATO_SOURCE_FIELD)
		return value_of_task(test, subject, value);

	at = locate(test, subject);
	if (test->operand.source == RUBATO_SOURCE_FIELD) {
		at += test->operand.size;
		if (at > size)
			return false;
		at = array_index_nospec(at, size + 1);
		*value = rubato_test_load(subject->data + at, test->operand.size);
		return true;
	}
	if (at < size) {
		at = array_index_nospec(at, size);
		text = (const char *)subject->data + at;
		length = length_within(subject->data + at, size - at);
		if (length == size - at)
			return false;
	} else if (at == size && subject->text) {
		text = subject->text;
		length = strlen(text);
	} else {
		return false;
	}
	*value = value_of_text(test, text, length);
	return true;
}

bool rubato_match_value(const struct rubato_test *test, const struct rubato_subject *subject,
			u64 *value)
{
	return value_of(test, subject, value);
}

bool rubato_match_from(const struct rubato_test *test, const struct rubato_subject *subject,
		       const struct rubato_span_values *span)
{
	while (!rubato_is_verdict(test = rubato_match_quickly(test, subject, span, false))) {
		u64 value;
		bool passes = value_of(test, subject, &value) && rubato_test_holds(test, value);

		test = passes ? test->if_true : test->if_false;
	}
	return test == RUBATO_ACCEPT;
}

bool rubato_match_task(struct rubato_trace *trace, const struct task_struct *task)
{
	const struct rubato_subject subject = { .other = task };
	const struct rubato_rule *rule;
	u64 key = rubato_memo_key(task);

	/* Probes may be attached before the selection is made. Pairs with rubato_trace_set_state(). */
	if (smp_load_acquire(&trace->description.state) == RUBATO_STATE_NEW)
		return false;
	rule = trace->selection;
	return rubato_memo_keep(rubato_memo_of(trace->cpus->selected, task), task,
				RUBATO_SOLE_QUESTION, key,
				!rule || rubato_match(rule, &subject, NULL));
}
