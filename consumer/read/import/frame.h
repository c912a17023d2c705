/* SPDX-License-Identifier: MIT */
/* Other tracers' files, as the reader sees them. import.h is what their importers see. */
#ifndef RUBATO_IMPORT_FRAME_H
#define RUBATO_IMPORT_FRAME_H

#include "consumer/read/trace/trace.h"

struct importer;

#if HAVE_ANALYSIS
/* Whether its contents are of a format that is known here, even if only by name. */
bool import_recognises(const char *path);
/* Converts it, and adds it as a source; or says what it is, and what to do about that. */
int import_add_to(struct rubato_trace *trace, const char *path, struct error *error);
#else
static inline bool import_recognises(const char *path)
{
	return false;
}

static inline int import_add_to(struct rubato_trace *trace, const char *path, struct error *error)
{
	return -EOPNOTSUPP;
}
#endif

/* The second half of that. */
int import_run(const struct importer *importer, struct rubato_trace *trace, const char *path,
	       struct error *error);

bool import_has_made(const struct source *source);

#endif
