/* SPDX-License-Identifier: MIT */
/* The trace that an earlier boot has left in reserved RAM, from an image of that region. */
#ifndef RUBATO_RECOVER_SURVIVOR_H
#define RUBATO_RECOVER_SURVIVOR_H

#include "consumer/base/cleanup.h"
#include "consumer/format/sink.h"

enum survivor_cause {
	SURVIVOR_RESET, /* the kernel had no warning */
	SURVIVOR_PANIC,
	SURVIVOR_REBOOT
};

/* rubatod keeps it in the module, for the next rubatod. */
struct survivor_outcome {
	u64 events; /* stored */
	u64 unchecked; /* the part of them that no checksum vouches for */
	u32 cause;
	u32 damaged; /* the memory was not as it was left, so any unchecked events are left out */
};

struct survivor;

/*
 * Borrows the image, which is aligned as malloc() does it. ENOENT: it holds no trace.
 * EBADMSG: it is so damaged that nothing can be read.
 */
int survivor_open(const void *image, size_t size, struct survivor **survivor, struct error *error);
void survivor_free(struct survivor *survivor);
DEFINE_CLEANUP(struct survivor *, survivor_free)

const struct sink_file *survivor_files(const struct survivor *survivor);

/* Once. Stores all that is sound. What is left out counts as lost, if it can be counted. */
int survivor_store(struct survivor *survivor, bool checked_only, struct sink *sink,
		   struct survivor_outcome *outcome, struct error *error);

/* "reset", "panic" or "reboot". */
const char *survivor_cause_name(const struct survivor_outcome *outcome);

struct survivor_sentence {
	char text[160];
};

/* As in "1,234 events from before a panic". */
struct survivor_sentence survivor_sentence(const struct survivor_outcome *outcome);

#endif
