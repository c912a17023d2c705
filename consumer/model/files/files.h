/* SPDX-License-Identifier: MIT */
/*
 * The files that syscalls' descriptors and paths stand for, as a tree of names. A file is forgotten
 * some time after nothing holds it, unless a listener has counted something on it.
 *
 * What a descriptor or a working folder stands for may come out only later, when a listing says.
 * Until then it is a mystery: a folder of the tree that is yet to be moved to its true place.
 *
 * Each socket is a mystery too, so that it is told from the others. Its solution is "[socket]".
 */
#ifndef RUBATO_FILES_FILES_H
#define RUBATO_FILES_FILES_H

#include "consumer/model/model.h"

#define SOCKET_LABEL "[socket]"

enum file_standing {
	FILE_NAMED,
	FILE_MYSTERIOUS, /* a mystery, or below one */
	FILE_UNNAMED /* a label such as "[descriptor 7 of sh]", or below one */
};

struct file {
	struct file *solution; /* of a mystery: its true place, or until then its label */
	struct socket *socket; /* or NULL: see sockets/ */
	u32 holds;
	u32 children;
	u16 length; /* of its path */
	u8 standing;
	bool is_socket;
	bool used; /* some call on it has ended */
	bool counted; /* set by the listener whose `data` it is */
	u64 data[]; /* see files_count() */
};

struct files {
	struct map tree; /* by folder and name */
	struct file *root;
	struct file *twin; /* the second end of the pair that this event has made, or NULL */
	u32 sweep_at; /* so many files */
	void (*add)(void *sum, const void *more);

	struct map processes; /* by pid */
	u64 serials;
	u64 stale_serials; /* processes up to this one are from before a gap */
	struct map forking; /* actors that are in such a call, with no child yet */
};

/* Before the model starts: calls and waits are to name their files. */
void files_follow(struct model *model);

/*
 * Gives each file `size` zeroed bytes of data. `add` merges those of two files that turn out to be
 * one. When the model has finished, no counted file is mysterious.
 */
void files_count(struct model *model, size_t size, void (*add)(void *sum, const void *more));

/* Whoever keeps a file beyond the present event must hold it. Both accept NULL. */
static inline void file_hold(const struct file *file)
{
	if (file)
		((struct file *)file)->holds++;
}

static inline void file_drop(const struct file *file)
{
	if (file)
		((struct file *)file)->holds--;
}

/* The whole path of one that is not mysterious. It may begin with a label. */
const char *file_name(struct model *model, const struct file *file);
/* Of any file, but NULL in place of a label. */
const char *file_known_name(struct model *model, const struct file *file);

/* For this folder. Those that return a file give NULL on failure. */

/* files.c */
/* Forgets the files that nothing holds. Only between events' uses of them. */
void files_sweep(struct model *model);
/* One that has no path, such as "[socket]". */
struct file *file_called(struct model *model, const char *name);
/* `folder` may be NULL if the path is absolute. */
struct file *file_below(struct model *model, struct file *folder, const char *path, size_t length);
struct file *mystery_new(struct model *model, const char *label);
/* By its inode, or with 0 a new one. */
struct file *file_of_socket(struct model *model, u64 inode);
void mystery_solve(struct file *mystery, struct file *solution);

static inline bool file_is_unsolved(const struct file *file)
{
	return file->solution && file->solution->standing == FILE_UNNAMED;
}

/* file_calls.c */
const struct file_call *file_call_find(const char *name);
void files_enter(struct model *model, const struct event *event);
void files_exit(struct model *model, struct call *call);
void files_exit_alone(struct model *model, const struct call *call);

#endif
