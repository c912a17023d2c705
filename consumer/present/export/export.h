/* SPDX-License-Identifier: MIT */
/* A format is one file that defines `export_NAME`, and a line below. */
#ifndef RUBATO_EXPORT_EXPORT_H
#define RUBATO_EXPORT_EXPORT_H

#include "consumer/read/reader/reader.h"
#include "consumer/store/sink/folder.h"

/* clang-format off */
#define EXPORT_FORMATS(X) \
	X(ctf) \
	X(tracecompass) \
	X(perfetto) \
	X(folded) \
	X(flat) \
	/* end */
/* clang-format on */

struct export_job {
	const struct rubato_trace *trace;
	const struct rubato_selection *selection;
	const char *path;
	struct folder_owner owner;
	bool force; /* replace an earlier export */
	bool compress; /* a flat file */
	bool has_weight; /* for folded stacks; else they choose one */
	int weight; /* among export_weight_names */
	void (*on_damage)(struct export_job *job, const char *message);

	/* Counted by export_count(). */
	u64 events;
	const char *unit; /* of `events`, if they are something else */
	u64 lost;
	u64 damaged;
	u64 missing; /* by export_copy() with no selection: those of `lost` that had been recorded */
};

/* Each leaves nothing behind if it fails. */
#define DECLARE_EXPORT(name) int export_##name(struct export_job *job, struct error *error);
EXPORT_FORMATS(DECLARE_EXPORT)

/* A sound copy: a flat file if `flat`, or else in the form that the path names. */
int export_copy(struct export_job *job, bool flat, struct error *error);

/* Both end with NULL. */
extern const char *const export_format_names[];
extern const char *const export_weight_names[];
int export_run(struct export_job *job, int format, struct error *error);

/* Takes each item that is exported, and tells the user of damage. */
void export_count(struct export_job *job, const struct rubato_item *item);
/* Like rubato_reader_next(), but it counts each item and skips damage. */
int export_next(struct export_job *job, struct rubato_reader *reader,
		const struct rubato_item **item, struct error *error);

#endif
