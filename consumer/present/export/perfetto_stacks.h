/* SPDX-License-Identifier: MIT */
/* Stacks in Perfetto: samples for its flame graphs, and waits as slices. */
#ifndef RUBATO_EXPORT_PERFETTO_STACKS_H
#define RUBATO_EXPORT_PERFETTO_STACKS_H

#include "consumer/analysis/profile/profile.h"
#include "consumer/present/export/perfetto_writer.h"

/* What has been written. Starts zeroed, and needs perfetto_stacks_start(). */
struct perfetto_stacks {
	struct perfetto_writer *writer;
	struct model *model;

	/* Each entry's id in the file is one more than its number. */
	struct map texts;
	struct map mappings;
	struct map frames;
	struct map callstacks;
	struct map wait_tracks; /* by thread */
	struct stacks waits;
	struct map shown; /* the paths of those */
	struct outbuf fresh; /* definitions that are yet to be written */
};

void perfetto_stacks_start(struct perfetto_stacks *stacks, struct perfetto_writer *writer,
			   struct model *model);
void cleanup_perfetto_stacks(struct perfetto_stacks *stacks);

void perfetto_put_sample(struct perfetto_stacks *stacks, const struct rubato_item *sample);
/* One that has a stack, of a thread that has been named. */
void perfetto_put_wait(struct perfetto_stacks *stacks, const struct absence *absence, u64 since);

#endif
