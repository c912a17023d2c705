/* SPDX-License-Identifier: MIT */
/* An output that is not a folder: one flat file, standard output, a link or a given sink. */
#ifndef RUBATO_SINK_OUTLET_H
#define RUBATO_SINK_OUTLET_H

#include "consumer/store/link/link.h"
#include "consumer/store/sink/output.h"

/* Starts zeroed but for the first two. */
struct outlet {
	const struct output_config *config;
	int fd; /* -1 until it is claimed */
	bool own; /* it created the file */
	struct link *link;
};

/* With `patient`, a command that fails at once is tried again instead of being an error. */
int outlet_claim(struct outlet *outlet, bool patient, struct error *error);
int outlet_begin(struct outlet *outlet, const struct sink_file *files, struct sink **sink,
		 struct error *error);
/* After the last sink is finished. */
int outlet_close(struct outlet *outlet, struct error *error);
void outlet_release(struct outlet *outlet);

#endif
