// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "consumer/format/kernel/converter.h"

#define PAGE_SIZE 4096
#define SUBBUFS 4
#define TYPE 3

/* With holes, so that its moves write past each field. */
struct record {
	struct kernel_common common;
	u8 first;
	u8 hole[7];
	u64 second;
	u32 third;
};

struct rig {
	struct packer packer;
	struct converter converter;
	struct recipe_book book;
	u8 data[SUBBUFS][PAGE_SIZE];
};

static struct rig *rig_new(void)
{
	struct rig *rig = calloc(1, sizeof(*rig));
	struct recipe *recipe = recipe_new(&rig->book, RUBATO_ID_FIRST_FREE);
	const struct rubato_copy copies[] = {
		{ .offset = offsetof(struct record, first), .size = 1 },
		{ .offset = offsetof(struct record, second), .size = 8 },
		{ .offset = offsetof(struct record, third), .size = 1 },
	};
	const struct rubato_ring_config config = { *rig->data, NULL, PAGE_SIZE, SUBBUFS,
						   .uuid = (u8[RUBATO_UUID_SIZE]){ 1 } };

	assert_int_equal(recipe_add_copies(recipe, copies, ARRAY_SIZE(copies)), 0);
	assert_int_equal(recipe_book_bind(&rig->book, TYPE, recipe), 0);
	assert_int_equal(packer_init(&rig->packer, &config), 0);
	rig->converter = (struct converter){ &rig->packer, &rig->book, roster_new() };
	return rig;
}

static void rig_free(struct rig *rig)
{
	roster_free(rig->converter.roster);
	converter_release(&rig->converter);
	packer_release(&rig->packer);
	recipe_book_release(&rig->book);
	free(rig);
}

#define RECORDS 100

/* A record each 10 ns, from `time` + 10 on. */
static void fill_page(u8 *page, u64 time)
{
	const u32 head = sizeof(struct record) / sizeof(u32) | 10 << 5;
	const u64 used = RECORDS * (sizeof(head) + sizeof(struct record));
	u8 *at = mempcpy(mempcpy(page, &time, sizeof(time)), &used, sizeof(used));

	for (u32 i = 0; i < RECORDS; i++) {
		struct record record;

		memset(&record, 0xff, sizeof(record));
		record.common = (struct kernel_common){ TYPE, .pid = (time + i) / 37 % 5 };
		record.second = time + i;
		at = mempcpy(mempcpy(at, &head, sizeof(head)), &record, sizeof(record));
	}
}

static bool keep(struct converter *converter, struct packed_event *event,
		 const struct recipe *recipe, const struct kernel_record *record)
{
	return true;
}

/* The ring comes round and fills up, so the direct way also writes just before unread packets. */
static void the_direct_way_makes_the_same_packets(void **state)
{
	struct rig *rigs[] = { rig_new(), rig_new() };
	u8 page[PAGE_SIZE + KERNEL_RECORD_SLACK] = { 0 };
	const u32 pages = 20;

	rigs[1]->converter.see = keep;
	for (u32 i = 0; i < 2 * pages; i++) {
		struct rig *rig = rigs[i % 2];
		struct kernel_page walk;

		fill_page(page, i / 2 * 700001);
		assert_true(page_open(&walk, page, PAGE_SIZE, sizeof(u64), false));
		assert_true(converter_take_page(&rig->converter, &walk, UINT64_MAX) == UINT64_MAX);
		if (i / 2 == 8)
			assert_int_equal(rubato_ring_release(&rig->packer.ring, 2), 0);
	}
	assert_true(rigs[0]->packer.ring.state.lost > 0);
	assert_int_equal(rigs[0]->packer.ring.state.written + rigs[0]->packer.ring.state.lost,
			 pages * RECORDS);
	for (u32 i = 0; i < SUBBUFS; i++)
		assert_memory_equal(rigs[0]->data[i], rigs[1]->data[i],
				    rubato_packet_size((void *)rigs[1]->data[i]));
	rig_free(rigs[0]);
	rig_free(rigs[1]);
}

static void a_page_is_taken_up_to_a_time(void **state)
{
	u8 page[PAGE_SIZE + KERNEL_RECORD_SLACK] = { 0 };
	struct rig *rig = rig_new();
	struct kernel_page walk;

	fill_page(page, 1000);
	assert_true(page_open(&walk, page, PAGE_SIZE, sizeof(u64), false));
	assert_int_equal(converter_take_page(&rig->converter, &walk, 1030), 1040);
	assert_int_equal(rig->packer.ring.state.written, 3);
	assert_true(converter_take_page(&rig->converter, &walk, 2000) == UINT64_MAX);
	assert_int_equal(rig->packer.ring.state.written, RECORDS);
	assert_int_equal(rig->packer.now, 2000);
	rig_free(rig);
}

static void a_roster_forgets_only_tasks_that_ended_long_ago(void **state)
{
	CLEANUP(roster_free) struct roster *roster = roster_new();
	const s32 last = 20000;
	u32 kept = 0;

	roster_name(roster, roster_get(roster, 1, 0), 0, "init", SIZE_MAX);
	for (s32 tid = 2; tid <= last; tid++)
		roster_end(roster, roster_birth(roster, tid, tid, tid));
	for (s32 tid = 2; tid <= last; tid++)
		kept += roster_find(roster, tid) != NULL;
	assert_in_range(kept, 4096, 4100);
	assert_int_equal(roster_find(roster, last - 4000)->now.record.start_ns, last - 4000);
	assert_string_equal(roster_find(roster, 1)->now.record.comm, "init");
}

static void a_roster_knows_the_name_before_the_last(void **state)
{
	CLEANUP(roster_free) struct roster *roster = roster_new();
	struct roster_entry *entry = roster_get(roster, 7, 10);

	roster_name(roster, entry, 10, "sh", SIZE_MAX);
	roster_exec(roster, entry, 20, "/bin/a-program-with-a-long-name", SIZE_MAX);
	assert_string_equal(roster_at(entry, 19)->record.comm, "sh");
	assert_string_equal(roster_at(entry, 20)->record.comm, "a-program-with-");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_direct_way_makes_the_same_packets),
		cmocka_unit_test(a_page_is_taken_up_to_a_time),
		cmocka_unit_test(a_roster_forgets_only_tasks_that_ended_long_ago),
		cmocka_unit_test(a_roster_knows_the_name_before_the_last),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
