/* SPDX-License-Identifier: MIT */
/* Each process's descriptors and working folder, as far as the trace tells them. */
#ifndef RUBATO_FILES_PROCESSES_H
#define RUBATO_FILES_PROCESSES_H

#include "consumer/model/files/descriptors.h"

struct process {
	struct descriptors descriptors;
	struct descriptor folder;
	u64 serial; /* it gets a new one whenever all is forgotten */
	u64 born; /* when it was seen to be forked, or 0 */
	u64 parent_serial;
	s32 parent_pid;
	bool complete; /* every open descriptor is known */
	u32 closed_from; /* the lowest number that close_range() may have closed */
	u64 closed_time; /* of its last call, or 0 */

	u32 actors; /* that point to it */
	bool leader_is_gone;
};

void processes_bind(struct model *model);
void processes_release(struct files *files);
/* Returns whether it was among files.forking. */
bool files_stop_forking(struct files *files, const struct actor *actor);

/* Those that return a pointer give NULL on failure. In place of a descriptor all take AT_FDCWD. */
struct process *process_get(struct model *model, s32 pid);
struct process *process_find_for(struct model *model, struct actor *actor);

static inline struct process *process_of(struct model *model, struct actor *actor)
{
	if (likely(actor->process && actor->process->serial > model->files->stale_serials))
		return actor->process;
	return process_find_for(model, actor);
}

void process_set(struct model *model, struct process *process, s32 fd,
		 struct descriptor descriptor);
/* A mystery if it is not known, and NULL if there is no such number. */
struct file *process_file(struct model *model, struct actor *actor, s32 fd);
void process_close_range(struct model *model, struct process *process, u32 first, u32 last,
			 bool on_exec);
void process_inherit(struct model *model, struct actor *parent, s32 pid);
void process_forget(struct model *model, struct process *process);
void process_list(struct model *model, s32 pid, s32 fd, const char *path, bool closes_on_exec,
		  u64 time);

#endif
