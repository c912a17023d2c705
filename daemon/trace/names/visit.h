/* SPDX-License-Identifier: MIT */
/* One errand to a mapped file: finds it, or checks that it is as it was, and reads from it. */
#ifndef RUBATO_NAMES_VISIT_H
#define RUBATO_NAMES_VISIT_H

#include "consumer/read/symbols/binary.h"
#include "daemon/base/errand.h"
#include "daemon/trace/names/reach.h"

/* Makes something of a file. It runs in another thread, and may be left there for good. */
struct file_reader {
	int (*read)(int fd, void **result); /* 0 or a negative errno */
	void (*free)(void *result);
};

struct function {
	u64 offset;
	u64 size;
	char name[]; /* empty if it is known only by its range */
};

/* Owns all that it points to. */
struct visit {
	struct errand errand;
	struct site site;
	struct area area;
	struct reached reached; /* a handle that it starts with saves the search */
	int result; /* ENOENT: not found. ESTALE: not as expected */

	/* With a reader or offsets: the file that is meant. An empty id is filled in. */
	struct stamp expected;
	char build_id[BUILD_ID_SIZE];

	const struct file_reader *reader;
	void *made;

	u64 *offsets;
	size_t offset_count;
	struct binary *binary; /* of an earlier visit, or NULL */
	struct function **functions; /* those that hold the offsets */
	size_t function_count;

	char path[];
};

struct visit *visit_new(const struct site *site, const struct area *area);
void visit_free(struct visit *visit);
DEFINE_CLEANUP(struct visit *, visit_free)

/* Returns the visit, or NULL if it hung. */
struct visit *visit_run(struct visit *visit);

#endif
