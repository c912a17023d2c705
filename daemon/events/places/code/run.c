// SPDX-License-Identifier: MIT
#include "daemon/events/places/code/run.h"

#include "consumer/base/array.h"
#include "consumer/base/read_at.h"

#define RUN_MAX (1 << 20)
#define STUB_MAX 24

/* Without the unwind tables, which take libdw, a part of a function may pass for another. */
static decode_fn *decoder_for(const struct program *program)
{
#ifdef HAVE_ZYDIS
	if (program->machine == EM_X86_64 && elf_file_is_64(program->file))
		return x86_decode;
#endif
#ifdef HAVE_DW
	if (program->machine == EM_AARCH64 && elf_file_is_64(program->file))
		return arm64_decode;
#endif
	return NULL;
}

bool run_can_decode(const struct program *program)
{
	return decoder_for(program);
}

static int decode_all(decode_fn *decode, const u8 *bytes, struct run *run)
{
	struct decoder decoder = { 0 };

	for (u64 at = 0; at < run->size;) {
		struct instruction instruction = { .address = run->start + at };

		if (!decode(&decoder, bytes + at, run->size - at, &instruction))
			return -EILSEQ;
		if (array_grow(&run->instructions, run->count, sizeof(instruction)))
			return -ENOMEM;
		run->instructions[run->count++] = instruction;
		at += instruction.size;
	}
	return 0;
}

int run_read(struct program *program, u64 address, struct run *run)
{
	decode_fn *decode = decoder_for(program);
	u64 offset = program_offset(program, address, PF_X);
	const struct binary_symbol *symbol;
	CLEANUP(free) u8 *bytes = NULL;

	*run = (struct run){ 0 };
	if (!decode)
		return -EOPNOTSUPP;
	symbol = offset ? binary_find(program->binary, offset) : NULL;
	if (!symbol || offset - symbol->offset >= symbol->size)
		return -ENOENT;
	if (symbol->size > RUN_MAX || !program_spend(program, symbol->size))
		return -E2BIG;
	run->start = address - (offset - symbol->offset);
	run->size = symbol->size;
	run->name = strdup(symbol->name ?: "");
	bytes = malloc(run->size);
	if (!run->name || !bytes)
		return -ENOMEM;
	if (!program_fetch(program, run->start, bytes, run->size))
		return -EILSEQ;
	return decode_all(decode, bytes, run);
}

void run_clear(struct run *run)
{
	free(run->name);
	free(run->instructions);
	*run = (struct run){ 0 };
}

static int compare_address(const void *key, const void *item)
{
	u64 address = *(const u64 *)key, other = ((const struct instruction *)item)->address;

	return (address > other) - (address < other);
}

struct instruction *run_at(const struct run *run, u64 address)
{
	if (!run->count)
		return NULL;
	return bsearch(&address, run->instructions, run->count, sizeof(*run->instructions),
		       compare_address);
}

bool instruction_slot(struct program *program, const struct instruction *instruction,
		      struct program_slot *slot)
{
	u64 offset = program_offset(program, instruction->target, PF_X);
	decode_fn *decode = decoder_for(program);
	struct instruction step = { 0 };
	struct decoder decoder = { 0 };
	u8 bytes[STUB_MAX];
	size_t size;

	if (instruction->slot)
		return program_slot(program, instruction->slot, slot);
	if (!offset || !decode)
		return false;
	size = read_at(program->file->fd, bytes, sizeof(bytes), offset);
	for (size_t at = 0; step.flow == FLOW_ON; at += step.size) {
		step = (struct instruction){ .address = instruction->target + at };
		if (!decode(&decoder, bytes + at, size - at, &step) || step.frees_stack)
			return false;
	}
	return step.flow == FLOW_JUMP && step.slot && program_slot(program, step.slot, slot);
}
