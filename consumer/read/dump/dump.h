/* SPDX-License-Identifier: MIT */
/*
 * A machine's memory, from a crash dump or a live kernel: ELF, makedumpfile's compressed format,
 * and the flattened form of both. An open dump is constant, so threads share it with no lock.
 */
#ifndef RUBATO_DUMP_DUMP_H
#define RUBATO_DUMP_DUMP_H

#include <sys/types.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/error.h"
#include "consumer/read/dump/extents.h"

struct dump;
struct dump_reader;

enum dump_space {
	DUMP_PHYSICAL,
	DUMP_VIRTUAL /* the kernel's; empty until dump_map_kernel() */
};

/* Whether the file starts as a dump does. */
bool dump_recognise(int fd);

/* Borrows the descriptor. The error does not name the file. */
int dump_open(int fd, struct dump **dump, struct error *error);
void dump_close(struct dump *dump);
DEFINE_CLEANUP(struct dump *, dump_close)

/* Walks the kernel's page tables. Call it before any thread shares the dump. */
int dump_map_kernel(struct dump *dump, struct error *error);

/* The memory that the dump stores, sorted. A virtual extent's target is its physical address. */
const struct extents *dump_extents(const struct dump *dump, enum dump_space space);

/* Whether the file is known to end early, or its writer ran out of room. */
bool dump_is_truncated(const struct dump *dump);

/* The value of a line of the kernel's VMCOREINFO, such as "OSRELEASE", or NULL. */
const char *dump_info(const struct dump *dump, const char *key);

/* One thread's buffers and decompressors. */
int dump_reader_new(const struct dump *dump, struct dump_reader **reader);
void dump_reader_free(struct dump_reader *reader);
DEFINE_CLEANUP(struct dump_reader *, dump_reader_free)

/* After a failed read, the next address worth trying is the next multiple of this. */
#define DUMP_PAGE_MIN 4096U
#define DUMP_PAGE_MAX 65536U

/*
 * Reads at least one byte, up to the end of an extent or to a page that cannot be read.
 * -ENXIO: the address is not stored. -ENODATA: it was cut off. -EBADMSG: its page is damaged.
 */
ssize_t dump_read_some(struct dump_reader *reader, enum dump_space space, u64 address, void *buffer,
		       size_t size);

/*
 * Like dump_read_some() but with no copy, until the reader's next view. Returns 0 unless the bytes
 * are stored as they are, and are enough to be worth mapping. As with any mapped file, a page
 * that the system then fails to read raises SIGBUS.
 */
size_t dump_view(struct dump_reader *reader, enum dump_space space, u64 address, size_t size,
		 const u8 **data);

/* Whether views are to be had at all. */
bool dump_has_views(const struct dump *dump);

/* Reads physical memory whole. What the dump left out on purpose reads as zeros. */
int dump_read(struct dump_reader *reader, u64 address, void *buffer, size_t size);

#endif
