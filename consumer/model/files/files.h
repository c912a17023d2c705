/* SPDX-License-Identifier: MIT */
/* The files that syscalls' descriptors and paths stand for. */
#ifndef RUBATO_FILES_FILES_H
#define RUBATO_FILES_FILES_H

#include "consumer/model/model.h"

/*
 * What a descriptor or a working folder stands for may come out only later, when a listing says.
 * Until then it is a mystery: a file with no path, which other files can be relative to.
 */
struct file {
	struct file *mystery; /* that `path` is relative to, or NULL */
	const char *path; /* NULL for an unsolved mystery */
	const char *label; /* for one that stays so */
	bool used; /* some call on it has ended */
};

struct descriptor {
	struct file *file; /* NULL if it is closed, or not known to be open */
	u64 changed; /* when, or 0 */
	bool closes_on_exec;
};

struct process {
	u64 epoch; /* it is out of date unless this is that of struct files */
	u64 born; /* when it was seen to be forked, or 0 */
	struct process *parent; /* that forked it */
	bool complete; /* every open descriptor is known */
	struct descriptor folder;
	struct descriptor *descriptors;
	size_t count;
};

#define FORKS_MAX 64

struct files {
	struct map files;
	struct map processes; /* by pid */
	u64 epoch;
	struct actor *forking[FORKS_MAX]; /* in such a call now, with no child yet */
	size_t forking_count;
};

/* descriptors.c. Those that return a pointer may return NULL. */
void files_bind(struct model *model);
void files_release(struct model *model);
/* Events are missing, so no descriptor is known any more. */
void files_forget(struct model *model);

struct file *file_get(struct model *model, const char *path);
/* `base` may be NULL if the path is absolute. */
struct file *file_below(struct model *model, struct file *base, const char *path, size_t length);
/* Its whole path, or NULL. */
const char *file_known_name(struct model *model, const struct file *file);
const char *file_name(struct model *model, const struct file *file);

struct process *process_get(struct model *model, s32 pid);
struct process *process_of(struct model *model, struct actor *actor);
/* AT_FDCWD gives the working folder. */
struct file *process_file(struct model *model, struct actor *actor, s32 fd);
struct descriptor *process_descriptor(struct model *model, struct process *process, u64 fd);
void process_inherit(struct model *model, struct actor *parent, s32 pid, u64 time);
void process_forget(struct process *process);
void process_exec(struct model *model, const struct event *event);

/* From a listing that was begun at `time`. */
void process_list_folder(struct model *model, struct process *process, const char *path, u64 time);
void process_list_descriptor(struct model *model, struct process *process, u64 fd, const char *path,
			     bool closes_on_exec, u64 time);

/* file_calls.c */
const struct file_call *file_call_find(const char *name);
void files_enter(struct model *model, const struct event *event);
void files_exit(struct model *model, const struct event *event, s64 result);
/* A call has ended whose entry was not seen, as a new child's does. */
void files_exit_alone(struct model *model, const struct event *event, const struct syscall *syscall,
		      s64 result);
void files_finish(struct model *model);

#endif
