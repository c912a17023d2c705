/* SPDX-License-Identifier: MIT */
/*
 * A converter turns one CPU's records, as the kernel's ring buffer has them, into that CPU's
 * packets. The converters that share a roster are used by one thread at a time.
 */
#ifndef RUBATO_KERNEL_CONVERTER_H
#define RUBATO_KERNEL_CONVERTER_H

#include "consumer/format/kernel/page.h"
#include "consumer/format/kernel/recipe.h"
#include "consumer/format/pack/roster.h"

/* Starts zeroed but for the first group. */
struct converter {
	struct packer *packer;
	const struct recipe_book *book;
	struct roster *roster;
	/*
	 * Optional. Is shown each event before it is written, also one with the id 0, and returns
	 * whether to write it. It may change the event, or call packer_put() itself. The event's
	 * task is never NULL.
	 */
	bool (*see)(struct converter *converter, struct packed_event *event,
		    const struct recipe *recipe, const struct kernel_record *record);
	/*
	 * The kernel writes a stack as a record of its own. With this, each event waits for its
	 * stacks, and `see` is shown no record. A stack that has no event is attached to an empty
	 * one of its recipe's class.
	 */
	bool awaits_stacks;

	u64 refused; /* records with no recipe, too short or too large. They count as lost */
	struct roster_entry *current;
	struct held *held;
};

/* Writes the events that still wait for stacks. Call it before cutting the packer. */
void converter_flush(struct converter *converter);
void converter_release(struct converter *converter);

void converter_take(struct converter *converter, const struct kernel_record *record);

/*
 * Takes the records of a little-endian page up to the time `until`, and returns the time of the
 * next, or UINT64_MAX if none is left. The page's losses are the caller's to tell.
 */
u64 converter_take_page(struct converter *converter, struct kernel_page *page, u64 until);

/* So many records are missing between the last one and the next. */
void converter_lose(struct converter *converter, u64 count);

#endif
