/* SPDX-License-Identifier: MIT */
/* Syscalls, and the files that their descriptors and paths stand for. */
#ifndef RUBATO_MODEL_DESCRIPTORS_H
#define RUBATO_MODEL_DESCRIPTORS_H

#include "consumer/analysis/report/analysis.h"

#define CALL_NUMBERED 1 /* a binding's variant, for raw_syscalls */

/* A syscall, by its name. */
struct call {
	const char *name;
	const struct file_call *on_files; /* or NULL */
	u8 intent;
	enum {
		CALL_PLAIN,
		CALL_FUTEX,
		CALL_FCNTL,
		CALL_EXIT
	} kind;
	bool has_entry;
	u64 count;
	u64 errors;
	struct tally time;
};

/* `names` has a space on both sides of each. */
bool call_is_among(const char *name, const char *names);

static inline bool call_failed(s64 result)
{
	return result < 0 && result >= -4095;
}

/*
 * What a descriptor or a working folder stands for may come out only later, when a listing says.
 * Until then it is a mystery: a file with no path, which other files can be relative to.
 */
struct file {
	struct file *mystery; /* that `path` is relative to, or NULL */
	const char *path; /* NULL for an unsolved mystery */
	const char *label; /* for one that stays so */
	u64 opens;
	u64 reads;
	u64 read_bytes;
	u64 writes;
	u64 written_bytes;
	u64 syncs;
	u64 operations;
	u64 errors;
	struct length time;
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
int files_new(struct analysis *analysis);
void files_free(struct files *files);
/* Events are missing, so no descriptor is known any more. */
void files_forget(struct analysis *analysis);

struct file *file_get(struct analysis *analysis, const char *path);
/* `base` may be NULL if the path is absolute. */
struct file *file_below(struct analysis *analysis, struct file *base, const char *path,
			size_t length);
/* Its whole path, or NULL. */
const char *file_known_name(struct analysis *analysis, const struct file *file);
const char *file_name(struct analysis *analysis, const struct file *file);

struct process *process_get(struct analysis *analysis, s32 pid);
struct process *process_of(struct analysis *analysis, struct actor *actor);
/* AT_FDCWD gives the working folder. */
struct file *process_file(struct analysis *analysis, struct actor *actor, s32 fd);
struct descriptor *process_descriptor(struct analysis *analysis, struct process *process, u64 fd);
void process_fork(struct analysis *analysis, struct actor *parent, struct actor *child, u64 time);
void process_inherit(struct analysis *analysis, struct actor *parent, s32 pid, u64 time);
void process_forget(struct process *process);
event_handler on_exec;

/* From a listing that was begun at `time`. */
void process_list_folder(struct analysis *analysis, struct process *process, const char *path,
			 u64 time);
void process_list_descriptor(struct analysis *analysis, struct process *process, u64 fd,
			     const char *path, bool closes_on_exec, u64 time);

/* file_calls.c */
const struct file_call *file_call_find(const char *name);
void files_enter(struct analysis *analysis, const struct event *event);
/* `length` is NULL for a call that is not to be counted. */
void files_exit(struct analysis *analysis, const struct event *event, s64 result,
		const struct length *length);
/* A call has ended whose entry was not seen, as a new child's does. */
void files_exit_alone(struct analysis *analysis, const struct event *event, const struct call *call,
		      s64 result);
void files_finish(struct analysis *analysis);

#endif
