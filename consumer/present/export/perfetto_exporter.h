/* SPDX-License-Identifier: MIT */
/* What the files of the export to Perfetto share: its state, its tracks and its slices. */
#ifndef RUBATO_EXPORT_PERFETTO_EXPORTER_H
#define RUBATO_EXPORT_PERFETTO_EXPORTER_H

#include "consumer/present/export/names.h"
#include "consumer/present/export/perfetto_fields.h"
#include "consumer/present/export/perfetto_stacks.h"

#define MARKS "Marks"

enum role {
	ROLE_KERNEL,
	ROLE_VECTOR,
	ROLE_CALL,
	ROLE_FUNCTION,
	ROLE_MARK,
	ROLE_SAMPLE,
	ROLE_VALUE
};

struct plan {
	enum role role;
	struct perfetto_form form;
	struct vector vector;
};

struct exporter {
	struct export_job *job;
	struct perfetto_writer writer;
	struct perfetto_stacks stacks;
	struct map texts;
	struct model *model;
	struct place entry_taken; /* a bool in each actor: the selection takes its call's entry */
	struct plan *plans; /* by record_type.index */
	struct speeds *speeds;
	u64 since;
	bool in_slice; /* the current event is an end of one, so it needs no instant */
	struct map roll;
	struct map function_tracks;

	u32 track_count;
	struct map tracks; /* by name */
	struct map counters; /* by counter_track.index */
	struct map nests; /* by the thread's track, and whether they are the library's */
	u32 *spare_tracks; /* for marks, with none open */
	size_t spare_count;
};

u32 exporter_add_track(struct exporter *exporter, const char *name);
u32 exporter_find_track(struct exporter *exporter, const char *name);
u64 exporter_own_track(struct exporter *exporter, const struct task *task);
void exporter_introduce(void *exporter, const struct rubato_item *event, const struct task *task);
/* For what began before the window, where no event has introduced it. */
void exporter_introduce_early(struct exporter *exporter, const struct task *task);
void exporter_put_instant(struct exporter *exporter, const struct rubato_item *event, u64 track,
			  const char *name, size_t length);
/* Whether the selection takes the current event, whatever its time. */
bool exporter_takes_current(struct exporter *exporter);
/* Of an interval whose beginning the selection takes. */
bool exporter_is_slice(struct exporter *exporter, const struct when *when);
void exporter_put_beginning(struct exporter *exporter, u64 track, enum perfetto_type type,
			    const char *name, u64 time, const struct kept_event *event);
/* The current event is the end. */
void exporter_put_end(struct exporter *exporter, u64 track, u64 time);

/* perfetto_marks.c: marks, programs' spans and all counters. */
void exporter_listen_to_marks(struct exporter *exporter);

#endif
