/* SPDX-License-Identifier: MIT */
/* A flat file as sources for the reader: one for each of its parts. */
#ifndef RUBATO_FLAT_SOURCE_H
#define RUBATO_FLAT_SOURCE_H

#include "consumer/format/source.h"

struct flat_visitor {
	/* Takes the source, also on failure. */
	int (*add)(void *context, struct source *source, struct error *error);
	void (*damage)(void *context, const char *text);
	void *context;
};

/* A regular file, by its name or its first bytes. */
bool flat_is_trace(const char *path);
/* "-", a named pipe or the like: it is read to its end first. */
bool flat_is_piped(const char *path);

int flat_open(const char *path, const struct flat_visitor *visitor, struct error *error);

#endif
