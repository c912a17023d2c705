// SPDX-License-Identifier: MIT
/* The page's lanes, against a plain array of the same slices. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "consumer/present/page/store/labels.h"
#include "consumer/present/page/store/lane.h"

#define SLICES 100000
#define FIRST_TIME 1000000000000ULL

struct check {
	const struct slice *all;
	const struct walk *walk;
	bool has_levels;
	size_t first; /* that was given */
	size_t next;
	size_t given;
};

/* Bursts, with long slices and long breaks among them. Each starts later than the last. */
static struct slice *fill(struct lanes *lanes, struct slices *lane)
{
	struct slice *all = calloc(SLICES, sizeof(*all));
	u64 time = FIRST_TIME;

	for (size_t i = 0; i < SLICES; i++) {
		time += 1 + random() % (random() % 3000 ? 200 : 50000000);
		all[i].start = time;
		time += random() % (random() % 3000 ? 4 : 50000000);
		all[i].end = time;
		all[i].value = lane->has_levels ? level_bits(i % 97 - 40.5) : i;
		all[i].error = i % 1000 ? i / 500 : UINT64_MAX;
		all[i].open = i % 4;
		lane_add(lanes, lane, &all[i]);
	}
	return all;
}

static void check_slice(void *context, const struct slice *slice, enum tier tier)
{
	struct check *check = context;
	const struct slice *longest;
	u64 busy = 0, error = 0;
	double high = -100;

	while (!check->given && check->all[check->next].start < slice->start)
		check->first = ++check->next;
	check->given++;
	longest = &check->all[check->next];
	assert_int_equal(slice->start, longest->start);
	assert_true(slice->count == 1 || slice->end - slice->start < check->walk->grains[tier]);
	assert_true(slice->count > 1 || slice->open == longest->open);
	for (u64 i = 0; i < slice->count; i++, check->next++) {
		const struct slice *each = &check->all[check->next];

		busy += each->end - each->start;
		error = MAX(error, each->error);
		high = MAX(high, check->next % 97 - 40.5);
		if (each->end - each->start > longest->end - longest->start)
			longest = each;
	}
	assert_int_equal(slice->end, check->all[check->next - 1].end);
	assert_int_equal(slice->busy, busy);
	assert_int_equal(slice->error, error);
	assert_int_equal(slice->value, longest->value);
	assert_true(!check->has_levels || slice->high == high);
}

static void check_walks(bool has_levels)
{
	struct lanes lanes = { SPILL_INIT };
	struct slices lane = { has_levels };
	struct slice *all = fill(&lanes, &lane);

	for (int round = 0; round < 60; round++) {
		size_t first = random() % SLICES, last = first + random() % (SLICES - first);
		struct check check = { all, .has_levels = has_levels };
		u64 length = all[last].end - all[first].start;
		u64 grain = round % 6 ? length / (1 + random() % 2000) : 0;
		struct walk walk = { all[first].start, all[last].end, .grains[TIER_REST] = grain,
				     check_slice, &check };

		check.walk = &walk;
		lane_walk(&lanes, &lane, &walk);
		assert_true(check.first <= first && check.next > last);
		assert_true(check.given <= (grain ? 2 * length / grain + 6 : last - first + 1));
	}
	lane_release(&lanes, &lane);
	assert_int_equal(lanes.pending_bytes, 0);
	spill_release(&lanes.spill);
	free(all);
}

static void any_walk_accounts_for_every_slice(void **state)
{
	check_walks(false);
}

static void merged_levels_keep_their_peaks(void **state)
{
	check_walks(true);
}

static void labels_come_back_from_the_file(void **state)
{
	static char text[4000];
	static u64 numbers[6000];
	struct label_copy copy;
	struct labels labels;

	labels_init(&labels);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		memcpy(text + sizeof(text) - sizeof(i), &i, sizeof(i));
		numbers[i] = labels_add(&labels, "t1", text, sizeof(text), sizeof(text));
	}
	assert_true(labels.spill.stored && labels.recent.count < ARRAY_SIZE(numbers));
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		labels_read(&labels, numbers[i], &copy);
		assert_string_equal(copy.link, "t1");
		assert_int_equal(copy.length, sizeof(text));
		assert_memory_equal(copy.text + sizeof(text) - sizeof(i), &i, sizeof(i));
	}
	labels_release(&labels);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_walk_accounts_for_every_slice),
		cmocka_unit_test(merged_levels_keep_their_peaks),
		cmocka_unit_test(labels_come_back_from_the_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
