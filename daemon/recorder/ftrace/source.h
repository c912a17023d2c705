/* SPDX-License-Identifier: MIT */
/*
 * One CPU's buffer in an instance, as records in their order. The kernel overwrites what is not
 * read in time, and flags the next page that it gives, so each loss has its exact place.
 */
#ifndef RUBATO_FTRACE_SOURCE_H
#define RUBATO_FTRACE_SOURCE_H

#include "consumer/format/kernel/page.h"
#include "daemon/recorder/ftrace/instance.h"

#define SOURCE_DRY UINT64_MAX

/* Starts zeroed. It may lie in memory that outlasts the process. */
struct source {
	struct kernel_record next; /* its time is SOURCE_DRY if there is none */
	struct kernel_page page;
	u64 lost; /* just before `next`. Whoever tells of them sets it to 0 */
	u64 taken; /* records that have been stepped past */
	u64 overwritten; /* all that have gone into `lost` for that reason */
	u64 dropped; /* the same, of those that the kernel did not write at all */
	u64 pages_read;
	bool is_short; /* `overwritten` is known to be too low */
	bool has_ahead;
	u8 current; /* of the pages; the other has been read ahead */
	u32 cpu;
	int fd;
	int stats;
	uintptr_t address; /* its own, when its pointers were set */
	u8 *pages[2];
};

/* The size of a source, with the room for its pages behind it. */
size_t source_size(void);

/* Also for one that an earlier process has used. With `is_torn`, that was killed while using it. */
int source_open(struct source *source, const struct instance *instance, u32 cpu, bool is_torn);
void source_close(struct source *source);

/* If it is dry, looks for more. */
void source_refill(struct source *source);
/* Adds to `lost` the records that found no room at all, and so have no known place. */
void source_count_dropped(struct source *source);

/* The data of the record that was next are no longer valid. */
static __always_inline void source_step(struct source *source)
{
	source->taken++;
	if (likely(page_next(&source->page, &source->next, false)))
		return;
	source->next.time = SOURCE_DRY;
	source_refill(source);
}

#endif
