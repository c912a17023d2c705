/* SPDX-License-Identifier: MIT */
/* One trace below a series' folder, in either form: a folder, or a flat file. */
#ifndef RUBATO_SINK_CHUNK_H
#define RUBATO_SINK_CHUNK_H

#include "consumer/store/sink/output.h"

struct chunk {
	const struct output_config *config;
	int series;
	const char *name;
};

/* It gets its name only once its side files are on the disk. */
int chunk_create(const struct chunk *chunk, const struct sink_file *files, struct sink **sink,
		 struct error *error);
/* `files` may be NULL if no records will be added. */
int chunk_resume(const struct chunk *chunk, const struct sink_file *files, struct sink **sink,
		 struct error *error);

/* Marks it finished, and queues the hook. `bytes` gets its size, or 0 if it was removed. */
int chunk_finish(const struct output_config *config, int series, struct sink *sink, u64 *bytes,
		 struct error *error);

/* Does the same for one that a crash left, at whatever step. False: it was empty, and is gone. */
bool chunk_recover(const struct chunk *chunk, const struct series_entry *entry);

#endif
