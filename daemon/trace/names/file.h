/* SPDX-License-Identifier: MIT */
/* The inside of a struct files, for files.c and contents.c alone. */
#ifndef RUBATO_NAMES_FILE_H
#define RUBATO_NAMES_FILE_H

#include <pthread.h>

#include "consumer/base/map.h"
#include "consumer/read/symbols/ranges.h"
#include "daemon/trace/names/files.h"

#define FILES_HELD_MAX 96

struct backing {
	struct area area; /* but for its addresses */
	enum backing_kind kind;
	_Atomic u32 users;
	u64 pinned_at;
	struct file *files; /* the newest first */
};

/* It can go whenever the lock is not held, so across a visit only its number is kept. */
struct file {
	u64 number;
	struct backing *backing;
	struct file *older;
	struct stamp stamp;
	char build_id[BUILD_ID_SIZE];
	bool ambiguous;
	bool was_read;
	bool spoiled; /* it changed before anything was read */
	/* A mapping that was made between these is of this file. */
	s64 from;
	s64 until;
	struct site site; /* where to seek it again */
	u64 used_at;

	struct handle handle;
	bool lasting;
	struct binary *binary;
	u64 held_until;

	u64 *wanted;
	size_t wanted_count;
	struct ranges functions;
	size_t function_bytes;
};

struct files {
	pthread_mutex_t tending; /* taken first */
	pthread_mutex_t lock;
	int wake;
	u64 due;
	struct map backings;
	struct map files; /* by number */
	u64 last_number;

	struct file *held[FILES_HELD_MAX];
	size_t held_count;
	size_t held_max;

	u64 *asked; /* the numbers of files of which something is wanted */
	size_t asked_count;
	size_t function_bytes;

	struct failure {
		u64 hash;
		u64 retry_at;
	} failures[256];
	u64 seen[16384]; /* hashes of what was wanted; not under the lock */
};

/* All with the lock held. */
static inline struct file *file_find(const struct files *files, u64 number)
{
	return map_value(map_find(&files->files, MAP_KEY(number)));
}

/* Takes the handle over unless it has one, and keeps that for a while. */
void file_hold(struct files *files, struct file *file, struct reached *reached);
void file_let_go(struct files *files, struct file *file);
void file_forget_functions(struct files *files, struct file *file);

#endif
