/* SPDX-License-Identifier: MIT */
/* Finds a trace's packets by their headers, and says which parts of its files are none. */
#ifndef RUBATO_LTTNG_SURVEY_H
#define RUBATO_LTTNG_SURVEY_H

#include "consumer/base/map.h"
#include "consumer/read/import/import.h"

/* Packets are whole pages. */
#define PACKET_ALIGNMENT 4096

struct surveyed_packet {
	const char *file;
	u64 offset;
	u64 size; /* of what the file has of it */
	u64 begin; /* by the trace's clock */
	u64 end;
	u64 content_bits;
	u8 sizes_at; /* where its header has those, and then the packet's bits */
	bool is_swapped;
	bool is_cut;
	bool follows_hole;
	bool precedes_hole;
};

/* One channel of one CPU, in one file or several. */
struct surveyed_stream {
	struct surveyed_packet *packets; /* by time */
	size_t count;
	bool is_damaged;
};

struct survey {
	struct import *import;
	const char *folder;
	char *metadata;
	struct map streams;
	struct map files; /* by name: a pointer to its stream, or NULL if it has no sound packet */
};

/* Starts zeroed but for the first two. It tells the import of any damage. */
int survey_take(struct survey *survey, struct error *error);
void survey_release(struct survey *survey);

/* By the path of one of its files, here or in a temporary folder. NULL if it is not known. */
const struct surveyed_stream *survey_find(const struct survey *survey, const char *path);

#endif
