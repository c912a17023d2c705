/* SPDX-License-Identifier: MIT */
/*
 * The files behind mappings. A backing is what the kernel tells of one: a device, an inode and a
 * path. Over time it may be several files, each of which has a number that no other ever gets.
 *
 * A file may be gone by the time that its stacks are stored, and holding it that long would keep
 * its file system busy. So names are read as soon as they are wanted, and the file is let go.
 *
 * Any thread may call these.
 */
#ifndef RUBATO_NAMES_FILES_H
#define RUBATO_NAMES_FILES_H

#include "daemon/trace/names/visit.h"

enum backing_kind {
	BACKING_FILE,
	BACKING_MEMORY_FILE, /* a program, or else code that was made at run time */
	BACKING_ANONYMOUS,
	BACKING_TRAMPOLINE,
	BACKING_OTHER,
};

struct files;
struct backing;

/* It adds to the eventfd `wake` when files_tend() is due sooner than it last said. */
struct files *files_new(int wake);
/* After the last backing is put. */
void files_free(struct files *files);

/* Gives a reference, or NULL. */
struct backing *files_backing(struct files *files, s32 pid, const struct area *area);
void backing_get(struct backing *backing);
void files_put(struct files *files, struct backing *backing);
enum backing_kind backing_kind(const struct backing *backing);

/* Whether a new mapping of it should go to files_resolve() at once, lest the file get away. */
bool files_should_pin(struct files *files, struct backing *backing, u64 now);

/* The file that was mapped there, or 0. `known` is an earlier answer for the site, or 0. */
u64 files_resolve(struct files *files, struct backing *backing, const struct site *site, u64 known);

int files_read(struct files *files, u64 file, const struct file_reader *reader, void **result);

/* Asks for the function that holds this offset. */
void files_want(struct files *files, u64 file, u64 offset);
/* The same for what comes again and again, and from one thread at a time. */
void files_want_often(struct files *files, u64 file, u64 offset);
/* Reads all that is wanted, and lets go of idle files. Returns when it is next due, if ever. */
u64 files_tend(struct files *files);

/* Adds the object, with its function at that offset if that has been read. `file` may be 0. */
const struct symbol_object *files_describe(struct files *files, const struct backing *backing,
					   u64 file, u64 offset, struct symbols *symbols);

#endif
