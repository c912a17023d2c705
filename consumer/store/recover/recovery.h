/* SPDX-License-Identifier: MIT */
/* One trace in a dump. */
#ifndef RUBATO_RECOVER_RECOVERY_H
#define RUBATO_RECOVER_RECOVERY_H

#include "common/root.h"
#include "consumer/format/sink.h"
#include "consumer/read/dump/dump.h"
#include "consumer/read/trace/trace.h"

struct recovery {
	struct rubato_root root;
	struct dump_reader *reader;
	struct recording recording;
	struct sink_file files[3]; /* for sink_put_all() */
	struct rubato_root_ring *rings;
	size_t ring_count;
};

/* Those that count events count the events channel's. */
struct recovery_counts {
	u64 events;
	u64 earlier; /* no longer in the buffers */
	u64 lost; /* as the module counted them */
	u64 damaged_packets;
	u64 damaged_rings;
};

int recovery_open(const struct dump *dump, const struct rubato_root *root,
		  struct recovery **recovery, struct error *error);
void recovery_free(struct recovery *recovery);
DEFINE_CLEANUP(struct recovery *, recovery_free)

/* Stores every stream. What is damaged in the dump is counted, and is no failure. */
int recovery_store(const struct recovery *recovery, struct sink *sink,
		   struct recovery_counts *counts, struct error *error);

#endif
