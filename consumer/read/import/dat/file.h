/* SPDX-License-Identifier: MIT */
/*
 * What a .dat file says beside its events, and where those are. trace-cmd.dat(5) has the format.
 * libtracecmd is not used: it gives nothing of a file that is cut short or damaged, trusts what it
 * reads, and does not hand out the counts of lost events, the clock or the machine.
 */
#ifndef RUBATO_DAT_FILE_H
#define RUBATO_DAT_FILE_H

#include "consumer/base/map.h"
#include "consumer/read/dump/codec.h"
#include "consumer/read/import/dat/cursor.h"
#include "consumer/read/import/import.h"

#define DAT_MAGIC "\027\010Dtracing"
#define DAT_PIECES_MAX 65536

/* In the order of version 6. Version 7 numbers its sections and their options so, from 16. */
enum dat_part {
	DAT_PAGE_HEADER,
	DAT_FTRACE_FORMATS,
	DAT_FORMATS,
	DAT_KALLSYMS,
	DAT_PRINTK_FORMATS,
	DAT_COMMS,
	DAT_PARTS
};

#define DAT_FIRST_PART_ID 16

/* The pages of one CPU in one instance. */
struct dat_piece {
	const char *instance; /* empty for the top one */
	u32 cpu;
	u32 page_size;
	bool is_compressed;
	u64 offset;
	u64 size; /* means nothing if it is compressed */
};

/* The kernel's counts for one of them. */
struct dat_stats {
	const char *instance;
	u32 cpu;
	u64 events;
	u64 overrun; /* the pages say where */
	u64 dropped; /* nothing says where */
};

struct dat_file {
	struct import *import;
	int fd;
	u64 size;
	u32 version;
	bool big_endian;
	u8 word; /* the size of the kernel's long */
	u32 page_size;
	u32 cpu_count; /* 0 if it is not known */
	u32 compression; /* CODEC_*, or 0 */
	struct codec *codec;
	u64 parts[DAT_PARTS]; /* their offsets, or 0 */
	struct dat_piece *pieces;
	size_t piece_count;
	struct dat_stats *stats;
	size_t stats_count;
	const char *stats_instance; /* while opening: whose come next */
	bool has_text; /* a latency tracer's, in place of pages */
	bool names_clock;
	const char *clock; /* or NULL */
	char *tgids; /* lines of a tid and its pid, or NULL */
	s64 time_offset;
	u32 time_multiplier; /* with the shift, makes nanoseconds of a counter; or 0 */
	u32 time_shift;
};

/* Starts with a zeroed file, which needs closing even after a failure. */
int dat_file_open(struct dat_file *file, struct import *import, struct error *error);
void cleanup_dat_file(struct dat_file *file);

struct dat_cursor dat_file_at(const struct dat_file *file, u64 offset);
/* The cursor has failed if the file lacks that part, or it is damaged. */
struct dat_cursor dat_file_part(const struct dat_file *file, enum dat_part part);
/* One of the last three. NULL if there is none; if it is damaged, that is told. The caller frees it. */
char *dat_file_text(const struct dat_file *file, enum dat_part part);
/* Takes a compressed block. The caller frees it. NULL if it is damaged. */
u8 *dat_file_expand(const struct dat_file *file, struct dat_cursor *cursor, u32 *size);

/* NULL if the file has none. */
const struct dat_stats *dat_file_stats(const struct dat_file *file, const struct dat_piece *piece);

/* For the files that open it. */
int dat_add_piece(struct dat_file *file, const struct dat_piece *piece);
bool dat_is_page_size(u64 size);
/* The cursor has the option's data and no more. Options that say where pages are, it leaves alone. */
int dat_take_option(struct dat_file *file, u16 id, struct dat_cursor *data);
/* From a name, or from a list that has the chosen one in brackets. */
void dat_take_clock(struct dat_file *file, const char *text);
/* These go on from the first header. */
int dat_open_version6(struct dat_file *file, struct dat_cursor *cursor, struct error *error);
int dat_open_version7(struct dat_file *file, struct dat_cursor *cursor, struct error *error);
struct dat_cursor dat_section(const struct dat_file *file, u64 offset, u16 id);

#define DAT_OPTION_BUFFER 3

#endif
