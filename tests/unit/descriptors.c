// SPDX-License-Identifier: MIT
/* Shared tables of descriptors, beside plain arrays that are given the same random steps. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "consumer/model/files/descriptors.h"

#define TABLES 4
#define NUMBERS 600
#define FILES 5

struct twin {
	struct descriptors table;
	struct descriptor plain[NUMBERS];
};

static void close_plain(struct twin *twin, u32 first, u32 last, bool on_exec)
{
	for (u32 fd = first; fd < NUMBERS && fd <= last; fd++) {
		twin->plain[fd].closes_on_exec = on_exec;
		if (!on_exec)
			twin->plain[fd].file = NULL;
	}
}

static void take_step(struct twin *twin, const struct twin *other, struct file *file)
{
	u32 choice = random() % 100, fd = random() % (random() % 2 ? NUMBERS : 20);
	u32 last = random() % 2 ? UINT32_MAX : fd + random() % 300;
	bool flag = random() % 2;

	if (choice < 85) {
		twin->plain[fd] = (struct descriptor){ file, 1, flag };
		assert_int_equal(descriptors_set(&twin->table, fd, twin->plain[fd]), 0);
	} else if (choice < 90) {
		close_plain(twin, fd, last, flag);
		assert_int_equal(descriptors_close(&twin->table, fd, last, flag), 0);
	} else if (choice < 94) {
		for (fd = 0; fd < NUMBERS; fd++)
			if (twin->plain[fd].closes_on_exec)
				close_plain(twin, fd, fd, false);
		descriptors_exec(&twin->table, 2);
	} else if (twin != other) {
		descriptors_release(&twin->table);
		*twin = *other;
		twin->table = descriptors_share(&other->table);
	}
}

static void test_tables_agree_with_arrays(void **state)
{
	static struct twin twins[TABLES];
	struct file *files[FILES];

	for (int i = 0; i < FILES; i++)
		files[i] = calloc(1, sizeof(struct file));
	for (int step = 0; step < 10000; step++) {
		const struct twin *checked = &twins[random() % TABLES];

		take_step(&twins[random() % TABLES], checked, files[random() % FILES]);
		for (u32 fd = 0; fd < NUMBERS; fd++)
			assert_ptr_equal(descriptors_get(&checked->table, fd).file,
					 checked->plain[fd].file);
	}
	assert_int_equal(descriptors_set(&twins->table, INT32_MAX, (struct descriptor){ files[0] }),
			 0);
	assert_ptr_equal(descriptors_get(&twins->table, INT32_MAX).file, files[0]);
	for (int i = 0; i < TABLES; i++)
		descriptors_release(&twins[i].table);
	for (int i = 0; i < FILES; i++) {
		assert_int_equal(files[i]->holds, 0);
		free(files[i]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(test_tables_agree_with_arrays) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
