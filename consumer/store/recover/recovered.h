/* SPDX-License-Identifier: MIT */
/* What a trace that is taken out of a stopped machine's memory has, wherever it lay. */
#ifndef RUBATO_RECOVER_RECOVERED_H
#define RUBATO_RECOVER_RECOVERED_H

#include "consumer/format/sink.h"
#include "consumer/read/trace/trace.h"

struct recovered {
	struct recording recording;
	struct sink_file files[3]; /* for sink_put_all() */
};

/* Those that count events count the events channel's. */
struct recovery_counts {
	u64 events;
	u64 earlier; /* no longer in the buffers */
	u64 lost; /* as the module counted them */
	u64 damaged_packets;
	u64 damaged_rings;
};

/* Makes the rest from the schema's JSON, which the caller has put into the first file. */
int recovered_describe(struct recovered *trace, const u8 uuid[RUBATO_UUID_SIZE],
		       struct error *error);
void recovered_release(struct recovered *trace);

#endif
