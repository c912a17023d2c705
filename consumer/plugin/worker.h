/* SPDX-License-Identifier: MIT */
/* The process in which one plug-in runs. */
#ifndef RUBATO_PLUGIN_WORKER_H
#define RUBATO_PLUGIN_WORKER_H

#include "consumer/plugin/channel.h"
#include "consumer/read/reader/reader.h"

/* A program that hosts plug-ins calls worker_main() if it is started under this name. */
#define WORKER_NAME "rubato-plugin"

struct worker_trace {
	const struct rubato_trace *trace;
	const struct rubato_selection *selection; /* the plug-in adds the events */
};

/* Reads a stored trace, or with NULL the feed. */
int worker_run(const char *spec, const struct channels *channels,
	       const struct worker_trace *stored);
/* Its arguments are the spec, and the channels in CHANNELS_FORMAT. */
int worker_main(int argc, char **argv);

#endif
