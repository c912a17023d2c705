// SPDX-License-Identifier: MIT
#include "daemon/trace/names/kernel_code.h"

#include <pthread.h>
#include <string.h>
#include <sys/param.h>

#define PROGRAMS_MAX 4096

struct program {
	u64 start;
	u64 size;
	char *name;
};

struct kernel_code {
	pthread_mutex_t lock;
	size_t added;
	u64 low; /* around them all */
	u64 high;
	struct program programs[PROGRAMS_MAX]; /* the latest so many */
};

#define for_each_program(at, code)                  \
	for (struct program *at = (code)->programs; \
	     at < (code)->programs + MIN((code)->added, PROGRAMS_MAX); at++)

struct kernel_code *kernel_code_new(void)
{
	struct kernel_code *code = calloc(1, sizeof(*code));

	if (!code)
		return NULL;
	pthread_mutex_init(&code->lock, NULL);
	code->low = ~0ULL;
	return code;
}

void kernel_code_free(struct kernel_code *code)
{
	if (!code)
		return;
	for_each_program(at, code) free(at->name);
	free(code);
}

static bool is_same(const struct program *a, const struct program *b)
{
	return a->start == b->start && a->size == b->size && !strcmp(a->name, b->name);
}

void kernel_code_add(struct kernel_code *code, u64 start, u64 size, const char *name)
{
	struct program program = { start, size, strdup(name) };
	bool known = !program.name;

	pthread_mutex_lock(&code->lock);
	for_each_program(at, code) known = known || is_same(at, &program);
	if (!known) {
		struct program *slot = &code->programs[code->added++ % PROGRAMS_MAX];

		free(slot->name);
		*slot = (struct program){ start, size, TAKE(program.name) };
		code->low = MIN(code->low, start);
		code->high = MAX(code->high, start + size);
	}
	pthread_mutex_unlock(&code->lock);
	free(program.name);
}

static const struct program *find(struct kernel_code *code, u64 address)
{
	if (address < code->low || address >= code->high)
		return NULL;
	for_each_program(at, code) if (address - at->start < at->size) return at;
	return NULL;
}

bool kernel_code_holds(struct kernel_code *code, u64 address)
{
	bool holds;

	pthread_mutex_lock(&code->lock);
	holds = find(code, address);
	pthread_mutex_unlock(&code->lock);
	return holds;
}

/* A trace's names of kernel addresses have no times, so they cannot tell two such apart. */
static bool has_rival(struct kernel_code *code, const struct program *program)
{
	for_each_program(at, code) if (at->start < program->start + program->size &&
				       program->start < at->start + at->size &&
				       strcmp(at->name, program->name)) return true;
	return false;
}

int kernel_code_describe(struct kernel_code *code, u64 address, struct symbols *symbols)
{
	const struct symbol_object bpf = { "bpf", .in_kernel = true };
	const struct symbol_object *object = symbols_add_object(symbols, &bpf);
	const struct program *program;
	int ret = 0;

	if (!object)
		return -ENOMEM;
	pthread_mutex_lock(&code->lock);
	program = find(code, address);
	if (program && !has_rival(code, program))
		ret = symbols_add(symbols, &(struct symbol){ object, program->start, program->size,
							     program->name });
	pthread_mutex_unlock(&code->lock);
	return ret;
}
