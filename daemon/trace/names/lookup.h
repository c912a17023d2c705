/* SPDX-License-Identifier: MIT */
/* What this machine knows of the addresses in one chunk or snapshot. For one thread at a time. */
#ifndef RUBATO_NAMES_LOOKUP_H
#define RUBATO_NAMES_LOOKUP_H

#include "consumer/base/map.h"
#include "consumer/format/sink.h"
#include "daemon/recorder/recorder.h"
#include "daemon/trace/names/processes.h"

/* As the pid of a struct user_address. */
#define LOOKUP_KERNEL (-1)

struct lookup;

/* `processes` may be NULL. Returns NULL if memory is short. */
struct lookup *lookup_new(struct recorder *recorder, struct processes *processes);
void lookup_free(struct lookup *lookup);

/* Keeps what an earlier program has stored. */
void lookup_resume(struct lookup *lookup, const char *text, size_t size);

/*
 * Each key is a struct user_address. One that comes again must be given again: the process may
 * have other code there by then.
 */
int lookup_add(struct lookup *lookup, const struct map *addresses);

/* The text of SYMBOLS_PATH, which the caller frees. */
int lookup_format(struct lookup *lookup, char **text, size_t *size);

/*
 * Once it knows many processes, stores their mappings in a file of their own and forgets them. Any
 * that are needed again come back with their addresses.
 */
int lookup_shed(struct lookup *lookup, struct sink *sink, struct error *error);

#endif
