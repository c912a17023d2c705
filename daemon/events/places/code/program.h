/* SPDX-License-Identifier: MIT */
/* A program or library that is to be probed. Addresses are those that it was linked for. */
#ifndef RUBATO_CODE_PROGRAM_H
#define RUBATO_CODE_PROGRAM_H
#ifdef HAVE_ELF

#include "consumer/base/map.h"
#include "consumer/read/symbols/binary.h"
#include "consumer/read/symbols/elf/functions.h"

#define PROGRAM_SEGMENTS_MAX 32
#define PROGRAM_NAME_SIZE 256 /* of a variable or a slot; a longer name is not known */

struct program {
	const char *name; /* as the user gave it */
	struct elf_file *file;
	struct binary *binary;
	u16 machine;
	GElf_Phdr segments[PROGRAM_SEGMENTS_MAX]; /* those that are loaded */
	size_t segment_count;
	u64 work; /* see program_spend() */

	/* Each is read when it is first needed. */
	struct unwind_table *frames;
	struct map slots, variables;
	bool has_read_frames, has_read_slots, has_read_variables;
};

/* `name` must outlive the program. */
int program_open(const char *name, struct program **program, struct error *error);
void program_close(struct program *program);
DEFINE_CLEANUP(struct program *, program_close)

/* Whether this machine could run it. */
bool program_is_native(const struct program *program);
/* The size of its pointers. */
unsigned int program_word(const struct program *program);

/* Both give 0 unless the byte is in the file, and in a segment that has all these PF_ flags. */
u64 program_offset(const struct program *program, u64 address, u32 flags);
u64 program_address(const struct program *program, u64 offset, u32 flags);
bool program_fetch(const struct program *program, u64 address, void *bytes, size_t size);

/*
 * Counts work, in about what a byte takes to decode, so that no file can keep the recorder for more
 * than a few seconds. Returns false once there has been too much.
 */
bool program_spend(struct program *program, u64 work);

/* Visits every symbol of the SHT_ table, also an undefined one, until a visit returns true. */
typedef bool program_visit(const char *name, const GElf_Sym *symbol, void *context);
bool program_any_symbol(struct program *program, u32 table, program_visit *visit, void *context);

/* The address of the variable; 0 unless there is exactly one of this name. */
u64 program_variable(struct program *program, const char *name);

struct program_slot {
	char name[PROGRAM_NAME_SIZE]; /* empty if it has none */
	u64 address; /* of the file's own definition, or 0 */
	bool indirect; /* that is an IFUNC's resolver */
};

/* Describes the function whose address the loader stores at this address, if there is one. */
bool program_slot(struct program *program, u64 address, struct program_slot *slot);

enum stack_state {
	STACK_UNKNOWN,
	STACK_AS_ON_ENTRY,
	STACK_HAS_FRAME,
};

/* What the unwind tables say, before the instruction at this address has run. */
enum stack_state program_stack(struct program *program, u64 address);

#endif
#endif
