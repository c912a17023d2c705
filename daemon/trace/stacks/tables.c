// SPDX-License-Identifier: MIT
#include "daemon/trace/stacks/tables.h"

#include "consumer/base/clock.h"
#include "consumer/read/unwind/table.h"

/* Past the first, tables that have rested go. Past the second, so do those that are in use. */
#define MEMORY_USUAL (16 << 20)
#define MEMORY_MAX (256 << 20)
#define REST_NS (2 * NS_PER_SECOND)
#define MEMORY_FOR_FILE 1024
#define RETRY_NS NS_PER_SECOND

struct file_table {
	struct unwind_table *table; /* NULL if the file could not be read */
	u64 used_at; /* the times of copies */
	u64 retry_at;
};

void tables_init(struct tables *tables, struct processes *processes)
{
	*tables = (struct tables){ processes, { .value_size = sizeof(struct file_table) } };
}

void tables_release(struct tables *tables)
{
	struct file_table *file;

	map_for_each(file, &tables->files)
		unwind_table_free(file->table);
	map_release(&tables->files);
}

static int read_table(int fd, void **result)
{
	struct unwind_table *table = NULL;
	int ret = unwind_table_read(fd, &table);

	*result = table;
	return ret;
}

static void free_table(void *table)
{
	unwind_table_free(table);
}

static struct file_table *find_file(struct tables *tables, u64 number)
{
	static const struct file_reader reader = { read_table, free_table };
	struct file_table *file = map_value(map_add(&tables->files, &number, sizeof(number)));
	u64 now = tables->copy->time;
	void *table;

	if (!file)
		return NULL;
	file->used_at = now;
	if (file->table || now < file->retry_at)
		return file;
	if (processes_read_file(tables->processes, number, &reader, &table))
		file->retry_at = now + RETRY_NS;
	else
		file->table = table;
	return file;
}

static struct code_rule find_rule(void *context, u64 address)
{
	struct tables *tables = context;
	const struct rubato_stack_copy *copy = tables->copy;
	struct code *code = &tables->code;

	if (address - code->start >= code->size) {
		if (!processes_code(tables->processes, copy->local_pid, copy->time, address,
				    code)) {
			code->size = 0;
			return (struct code_rule){ CODE_NONE };
		}
		tables->file = code->file ? find_file(tables, code->file) : NULL;
	}
	if (code->trampoline)
		return (struct code_rule){ CODE_TRAMPOLINE };
	if (!code->file)
		return (struct code_rule){ CODE_FOUND };
	processes_want_name(tables->processes, code->file, address - code->start + code->offset);
	if (!tables->file || !tables->file->table)
		return (struct code_rule){ CODE_UNREADABLE };
	return (struct code_rule){ CODE_FOUND,
				   unwind_table_rule(tables->file->table,
						     address - code->start + code->offset) };
}

void tables_unwind(struct tables *tables, const struct rubato_stack_copy *copy,
		   struct unwound *stack)
{
	tables->copy = copy;
	tables->code.size = 0;
	unwind(copy, find_rule, tables, stack);
}

/* Returns how much they take, and the oldest and newest uses. */
static size_t survey(const struct tables *tables, struct file_table **oldest, u64 *newest)
{
	struct file_table *file;
	size_t memory = 0;

	*oldest = NULL;
	*newest = 0;
	map_for_each(file, &tables->files) {
		memory += MEMORY_FOR_FILE + (file->table ? unwind_table_memory(file->table) : 0);
		if (!*oldest || file->used_at < (*oldest)->used_at)
			*oldest = file;
		if (file->used_at > *newest)
			*newest = file->used_at;
	}
	return memory;
}

void tables_trim(struct tables *tables)
{
	for (;;) {
		struct file_table *oldest;
		u64 newest;
		size_t memory = survey(tables, &oldest, &newest);

		if (memory <= MEMORY_USUAL ||
		    (memory <= MEMORY_MAX && newest - oldest->used_at < REST_NS))
			return;
		unwind_table_free(oldest->table);
		map_remove(&tables->files, map_entry_of(oldest));
	}
}
