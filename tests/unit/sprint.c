// SPDX-License-Identifier: MIT
/* A sprint must give the very bytes that converting one record at a time gives. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "consumer/format/kernel/sprint.h"

#define PAGES 300
#define PAGE_SIZE 4096
#define PAGE_HEADER 16
#define SUBBUF_SIZE 16384
#define SUBBUFS 128
#define TASKS 6
#define SHUNNED 3

enum type {
	WAKING = 1,
	SWITCH,
	ENTRY,
	EXIT
};

struct record {
	struct kernel_common common;
	char comm[16];
	s32 pid;
	s32 prio;
	s64 number;
	char next_comm[16];
	s32 next_pid;
	s32 next_prio;
};

/* clang-format off */
#define FIELD(text, offset, size) \
	"\tfield:" text ";\toffset:" #offset ";\tsize:" #size ";\tsigned:1;\n"
#define FORMAT(fields) \
	"name: x\nID: 1\nformat:\n" FIELD("int common_pid", 4, 4) "\n" fields "\nprint fmt: \"\""

static const char waking[] = FORMAT(FIELD("char comm[16]", 8, 16) FIELD("int pid", 24, 4)
	FIELD("int prio", 28, 4) FIELD("int target_cpu", 32, 4));
static const char switching[] = FORMAT(FIELD("char prev_comm[16]", 8, 16)
	FIELD("int prev_pid", 24, 4) FIELD("int prev_prio", 28, 4) FIELD("long prev_state", 32, 8)
	FIELD("char next_comm[16]", 40, 16) FIELD("int next_pid", 56, 4)
	FIELD("int next_prio", 60, 4));
/* clang-format on */

static void admit(struct recipe_book *book, enum type type, struct recipe *recipe)
{
	sprint_admit(recipe);
	assert_int_not_equal(recipe->sprint, 0);
	assert_int_equal(recipe_book_bind(book, type, recipe), 0);
}

static void add_probe(struct recipe_book *book, enum type type, const char *name, const char *text)
{
	CLEANUP(tep_free) struct tep_handle *tep = tep_alloc();
	struct recipe *recipe = recipe_new(book, RUBATO_ID_FIRST_FREE + type);
	struct tep_event *format;

	assert_int_equal(tep_parse_format(tep, &format, text, strlen(text), "sched"), 0);
	assert_int_equal(recipe_match(recipe, recipe_find_class(name, format), format), 0);
	admit(book, type, recipe);
}

static struct recipe *number_recipe(struct recipe_book *book, u32 id, u16 stored)
{
	struct recipe *recipe = recipe_new(book, id);

	recipe_add_step(recipe, (struct step){ STEP_SIGNED, false, 32, sizeof(s64), stored });
	return recipe;
}

static void fill_book(struct recipe_book *book)
{
	struct recipe *result = recipe_new(book, 0);

	add_probe(book, WAKING, "sched:sched_waking", waking);
	add_probe(book, SWITCH, "sched:sched_switch", switching);
	admit(book, ENTRY, number_recipe(book, 100, sizeof(s64)));
	recipe_choose_by(result, 32, sizeof(s64));
	result->otherwise = number_recipe(book, 101, sizeof(s32));
	result->wide = number_recipe(book, 102, sizeof(s64));
	admit(book, EXIT, result);
}

struct scene {
	unsigned int seed;
	u64 time;
	s32 current;
	char names[TASKS];
};

static bool rarely(struct scene *scene)
{
	return rand_r(&scene->seed) % 50 == 0;
}

static struct record next_record(struct scene *scene)
{
	struct record record = { { WAKING + rand_r(&scene->seed) % 4 }, .prio = 120 };
	s32 other = rand_r(&scene->seed) % TASKS;

	if (rarely(scene))
		scene->current = rand_r(&scene->seed) % TASKS;
	if (rarely(scene) && other != scene->current)
		scene->names[other]++;
	record.common.pid = scene->current;
	record.common.flags = rarely(scene) ? 0x08 : 0;
	record.number = rarely(scene) ? -(1LL << 40) : -1;
	record.pid = record.common.type == SWITCH ? scene->current : other;
	record.next_pid = other;
	record.comm[0] = 'a' + (u8)scene->names[record.pid] % 26;
	record.next_comm[0] = 'a' + (u8)scene->names[other] % 26;
	if (record.common.type == SWITCH) {
		record.number = rarely(scene) ? 0x20 : 1;
		scene->current = other;
	}
	return record;
}

static void fill_page(struct scene *scene, u8 *page)
{
	u64 used = 0;

	memcpy(page, &scene->time, sizeof(scene->time));
	while (PAGE_HEADER + used + sizeof(u32) + sizeof(struct record) <= PAGE_SIZE) {
		u32 delta = rand_r(&scene->seed) % (rarely(scene) ? 2000000 : 2000);
		u32 head = delta << 5 | sizeof(struct record) / sizeof(u32);
		struct record record = next_record(scene);

		memcpy(mempcpy(page + PAGE_HEADER + used, &head, sizeof(head)), &record,
		       sizeof(record));
		used += sizeof(head) + sizeof(record);
		scene->time += delta;
	}
	memcpy(page + sizeof(u64), &used, sizeof(used));
}

static void describe(void *context, struct packed_task *task)
{
	task->record.pid = task->record.tid;
}

/* Returns how many records sprints have taken. */
static u64 convert(u8 *data, bool sprints, u64 *sealed)
{
	const struct rubato_ring_config config = { data, NULL, SUBBUF_SIZE, SUBBUFS,
						   .uuid = (const u8[RUBATO_UUID_SIZE]){ 0 } };
	CLEANUP(roster_free) struct roster *roster = roster_new();
	struct recipe_book book = { 0 };
	struct scene scene = { 1, 1000 };
	struct packer packer;
	struct converter converter = { &packer, &book, roster };
	u64 sprinted = 0;

	roster->describe = describe;
	fill_book(&book);
	assert_int_equal(packer_init(&packer, &config), 0);
	for (int i = 0; i < PAGES; i++) {
		u8 bytes[PAGE_SIZE + KERNEL_RECORD_SLACK] = { 0 };
		struct kernel_record record;
		struct kernel_page page;

		fill_page(&scene, bytes);
		assert_true(page_open(&page, bytes, PAGE_SIZE, sizeof(u64), false));
		while (page_next(&page, &record, false)) {
			if (((const struct kernel_common *)record.data)->pid == SHUNNED)
				continue;
			converter_take(&converter, &record);
			if (sprints)
				sprinted += sprint_run(&converter, &page, UINT64_MAX, SHUNNED);
		}
	}
	assert_int_equal(packer.ring.state.lost, 0);
	*sealed = packer.ring.state.sealed;
	packer_release(&packer);
	recipe_book_release(&book);
	return sprinted;
}

static void test_it_gives_the_same_packets(void **state)
{
	CLEANUP(free)
	u8 *walked = calloc(SUBBUFS, SUBBUF_SIZE), *ran = calloc(SUBBUFS, SUBBUF_SIZE);
	u64 sealed, sealed_by_sprints;

	convert(walked, false, &sealed);
	assert_true(convert(ran, true, &sealed_by_sprints) > PAGES * 30);
	assert_true(sealed > 10);
	assert_int_equal(sealed, sealed_by_sprints);
	for (size_t at = 0; at < sealed * SUBBUF_SIZE; at += SUBBUF_SIZE)
		assert_memory_equal(walked + at, ran + at,
				    rubato_packet_size((const void *)(walked + at)));
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(test_it_gives_the_same_packets) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
