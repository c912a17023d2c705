/* SPDX-License-Identifier: MIT */
/*
 * The names of the addresses in a trace, and their stored form, which docs/format.md specifies. The
 * objects and symbols that it returns live as long as it does. Any number of threads may look up
 * at once.
 */
#ifndef RUBATO_SYMBOLS_SYMBOLS_H
#define RUBATO_SYMBOLS_SYMBOLS_H

#include "common/types.h"
#include "consumer/base/cleanup.h"
#include "consumer/format/schema/symbols_file.h"
#include "consumer/read/symbols/elf/build_id.h"

#define SYMBOLS_NAME_MAX 4096 /* longer ones are cut */

/* The kernel, one of its modules, or a file. */
struct symbol_object {
	const char *name;
	bool in_kernel;
	/* These three tell apart the files that have had one path. */
	u64 inode;
	u64 version; /* any number, such as one made of the device and the time of change */
	const char *build_id; /* NULL if it has none */
};

/* `start` is an address in the kernel, and an offset in a file. */
struct symbol {
	const struct symbol_object *object;
	u64 start;
	u64 size;
	const char *name; /* NULL for a function that is known only by its range */
};

struct symbol_mapping {
	const struct symbol_object *object; /* to add NULL says that what lies there is not known */
	s32 pid;
	u64 since; /* CLOCK_BOOTTIME */
	u64 start;
	u64 size;
	u64 offset; /* of `start` in the file */
};

/* What a debug file says of an instruction: one of these for each function that it is in. */
struct source_place {
	const char *function; /* demangled, or NULL */
	u64 offset; /* of the instruction in that function, unless it is inlined */
	const char *file; /* or NULL */
	u32 line;
	bool inlined; /* another follows */
};

struct symbols;
struct symbol_process;

struct symbols *symbols_new(void);
void symbols_free(struct symbols *symbols);
DEFINE_CLEANUP(struct symbols *, symbols_free)

/* These keep a copy, unless they have one. The others take the object that the first returns. */
const struct symbol_object *symbols_add_object(struct symbols *symbols,
					       const struct symbol_object *object);
int symbols_add(struct symbols *symbols, const struct symbol *symbol);
int symbols_add_mapping(struct symbols *symbols, const struct symbol_mapping *mapping);

/* Of the processes that have mappings. */
size_t symbols_count_processes(const struct symbols *symbols);
void symbols_forget_processes(struct symbols *symbols);

/* These take NULL first, and return NULL if they know nothing. No object means the kernel. */
const struct symbol *symbols_find(const struct symbols *symbols, const struct symbol_object *object,
				  u64 at);
const struct symbol_process *symbols_find_process(const struct symbols *symbols, s32 pid);
/* Valid until a mapping is added. */
const struct symbol_mapping *symbols_find_mapping(const struct symbol_process *process, u64 time,
						  u64 address);

/* Returns `buffer`, or else the name as it is. */
typedef const char *symbol_demangler(const char *name, char buffer[SYMBOLS_NAME_MAX + 1]);
/*
 * What to call a symbol that symbols_find() gave: its name, through the demangler if there is one,
 * or for a mere range a label such as "libz.so.1+0x3a40". The first answer is kept.
 */
const char *symbol_shown(const struct symbol *symbol, symbol_demangler *demangler);

/* From 1 on, no other symbol of this program's having the same: for tables of one's own. */
u64 symbol_number(const struct symbol *symbol);

/* The caller frees *text. If not all fits into SYMBOLS_SIZE_MAX, the text says so. */
int symbols_format(const struct symbols *symbols, char **text, size_t *size);
/* The same with only the mappings. */
int symbols_format_processes(const struct symbols *symbols, char **text, size_t *size);
/*
 * Adds all that it can. EBADMSG: some is damaged. EPROTONOSUPPORT: it has a newer version.
 * EOVERFLOW: its writer had to leave some out.
 */
int symbols_parse(struct symbols *symbols, const char *text, size_t size);

#endif
