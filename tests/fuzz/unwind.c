// SPDX-License-Identifier: MIT
/*
 * Unwinding, by any file's rules through any registers and stack. The input is a struct task and
 * then the file, which is mapped at address 0.
 */
#include <assert.h>
#include <string.h>

#include "consumer/read/unwind/table.h"
#include "consumer/read/unwind/unwind.h"
#include "tests/fuzz/fuzz.h"

#define PART_SIZE 256
#define RETURNS 2
/* What follows the file in memory, a block of each. */
#define FILE_END 0x10000

struct task {
	struct rubato_stack_copy copy;
	struct rubato_copy_return returns[RETURNS];
	u8 bytes[RUBATO_COPY_PARTS][PART_SIZE];
};

static struct code_rule find_code(void *table, u64 address)
{
	if (address < FILE_END)
		return (struct code_rule){ CODE_FOUND, unwind_table_rule(table, address) };
	switch ((address - FILE_END) / RUBATO_COPY_BLOCK) {
	case 0:
		return (struct code_rule){ CODE_FOUND };
	case 1:
		return (struct code_rule){ CODE_TRAMPOLINE };
	case 2:
		return (struct code_rule){ CODE_UNREADABLE };
	default:
		return (struct code_rule){ CODE_NONE };
	}
}

static void check(const struct rubato_stack_copy *copy, struct unwind_table *table)
{
	static struct unwound stack;
	struct rubato_know_stack known;

	unwind(copy, find_code, table, &stack);
	assert(stack.count <= RUBATO_USER_STACK_DEPTH && stack.end < RUBATO_STACK_ENDS);
	assert(!stack.count || stack.frames[0] == copy->ip || stack.basis.is_partial);
	if (unwind_describe(copy, &stack, &known))
		assert(known.frame_count == stack.count && known.word_count <= RUBATO_KNOWN_WORDS);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	CLEANUP(unwind_table_free) struct unwind_table *table = NULL;
	CLEANUP(close) int fd = -1;
	struct task task;

	if (size < sizeof(task))
		return 0;
	fd = fuzz_file(data + sizeof(task), size - sizeof(task));
	if (unwind_table_read(fd, &table))
		return 0;
	/* A table must do without its file. */
	assert(!ftruncate(fd, 0));

	/* The sizes are the module's, and all else is the program's. */
	memcpy(&task, data, sizeof(task));
	task.copy.return_count = RETURNS;
	for (int i = 0; i < RUBATO_COPY_PARTS; i++)
		task.copy.parts[i].size = PART_SIZE;
	for (int i = 0; i < 64; i++, task.copy.ip += 4)
		check(&task.copy, table);
	return 0;
}
