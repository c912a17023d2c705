/* SPDX-License-Identifier: MIT */
/*
 * An importer reads another tracer's file, and tells its events to an import. That packs them into
 * a temporary file, which the reader then takes as a source like any other. Memory follows the
 * CPUs, the classes and the living tasks, and not the events.
 */
#ifndef RUBATO_IMPORT_IMPORT_H
#define RUBATO_IMPORT_IMPORT_H

#include "common/incomplete.h"
#include "consumer/base/error.h"
#include "consumer/format/pack/roster.h"
#include "consumer/format/schema/schema.h"

#define IMPORT_CPUS_MAX 8192
#define IMPORT_HEAD_SIZE 16384
#define IMPORT_LOST_UNKNOWN (~0ULL)

/* What is recognised: a file's first bytes, with a NUL after them, or else a folder. */
struct import_head {
	const char *path;
	bool is_folder;
	const char *bytes;
	size_t size;
};

struct import {
	const char *path;
	struct schema *schema;
	struct roster *roster;
	/*
	 * The importer may fill in `host`, `kernel`, `machine`, `options`, `wall_offset_ns` and the
	 * counter's `name`. Its texts must last until the import ends: see import_keep().
	 */
	struct schema_description description;
};

struct importer {
	const char *name; /* such as "a trace-cmd file" */
	bool (*recognises)(const struct import_head *head);
	/* It fails only if nothing can be had. NULL if this build has left it out. */
	int (*read)(struct import *import, struct error *error);
	const char *remedy; /* if `read` is NULL */
};

/* Returns the id that it gave the class, or a negative errno as schema_add_class() does. */
int import_add_class(struct import *import, const struct schema_class *class);

/*
 * The packer of a CPU's events, which is made when it is first asked for. NULL if the CPU's number
 * is past the limit or memory is short. Times are nanoseconds, and ascend on each CPU.
 */
struct packer *import_packer(struct import *import, u32 cpu);

/* Events are missing between the CPU's last one and `until`. The count may be unknown. */
void import_lose(struct import *import, u32 cpu, u64 count, u64 until);
/* Events may be missing in this stretch. Its `until` may lie past the trace's end. */
void import_doubt(struct import *import, const struct rubato_stretch *stretch);
/* So many came before the CPU's first event, and were overwritten. Tell it before that event. */
void import_overwritten(struct import *import, u32 cpu, u64 count);

/* Beside a power:cpu_frequency event, for the frequency channel. */
void import_frequency(struct import *import, u64 time, u32 cpu, u32 khz);

/* A place that is not sound, in a phrase that names the file. Commands warn of it and exit with 1. */
void import_damage(struct import *import, const char *format, ...) PRINTF_LIKE(2);

/* Adds a side file, such as SYMBOLS_PATH, and takes over the data even if it fails. */
int import_put_file(struct import *import, const char *path, char *data, size_t size);

/* Returns a copy that lasts as long as the import; "" if memory is short. */
const char *import_keep(struct import *import, const char *text, size_t length);

/* Whether going on is of no use, as when the disk is full. The import tells that failure itself. */
bool import_has_failed(const struct import *import);

#endif
