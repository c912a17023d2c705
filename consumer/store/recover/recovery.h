/* SPDX-License-Identifier: MIT */
/* One trace in a dump. */
#ifndef RUBATO_RECOVER_RECOVERY_H
#define RUBATO_RECOVER_RECOVERY_H

#include "common/root.h"
#include "consumer/read/dump/dump.h"
#include "consumer/store/recover/recovered.h"

struct recovery {
	struct rubato_root root;
	struct dump_reader *reader;
	struct recovered trace;
	struct rubato_root_ring *rings;
	size_t ring_count;
};

int recovery_open(const struct dump *dump, const struct rubato_root *root,
		  struct recovery **recovery, struct error *error);
void recovery_free(struct recovery *recovery);
DEFINE_CLEANUP(struct recovery *, recovery_free)

/* Stores every stream. What is damaged in the dump is counted, and is no failure. */
int recovery_store(const struct recovery *recovery, struct sink *sink,
		   struct recovery_counts *counts, struct error *error);

#endif
