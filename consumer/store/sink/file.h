/* SPDX-License-Identifier: MIT */
/* The sink that writes one part of a flat file, or of a pipe that nobody answers. */
#ifndef RUBATO_SINK_FILE_H
#define RUBATO_SINK_FILE_H

#include "consumer/store/sink/series.h"

struct file_sink_config {
	int fd; /* it uses a copy */
	const char *path;
	bool compress;
	bool own; /* the file has this part alone, so half a block can be taken back */
	bool durable; /* put and finish wait for the disk */
};

int file_sink_new(const struct file_sink_config *config, struct sink **sink, struct error *error);

/* Cuts off a torn tail, and carries on in the file's part. ESTALE: it has none. */
int file_sink_resume(const struct file_sink_config *config, struct sink **sink, bool *has_packets,
		     struct error *error);

/* Before it is finished: what the end of a chunk says. */
void file_sink_date(struct sink *sink, const struct series_time *time);

#endif
