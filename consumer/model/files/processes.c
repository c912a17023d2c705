// SPDX-License-Identifier: MIT
#include "consumer/model/files/processes.h"

#include <fcntl.h>

#include "consumer/model/parts.h"

void process_forget(struct model *model, struct process *process)
{
	descriptors_release(&process->descriptors);
	file_drop(process->folder.file);
	*process = (struct process){ .serial = ++model->files->serials,
				     .actors = process->actors,
				     .leader_is_gone = process->leader_is_gone };
}

struct process *process_get(struct model *model, s32 pid)
{
	struct process *process = model_row(model, &model->files->processes, MAP_KEY(pid));

	if (process && process->serial <= model->files->stale_serials)
		process_forget(model, process);
	return process;
}

static s32 pid_of(const struct actor *actor)
{
	return actor->task.pid < 0 ? actor->task.tid : actor->task.pid;
}

static void leave_process(struct model *model, struct actor *actor)
{
	struct process *process = TAKE(actor->process);

	if (!process || --process->actors || !process->leader_is_gone)
		return;
	process_forget(model, process);
	map_remove(&model->files->processes, map_entry_of(process));
}

struct process *process_find_for(struct model *model, struct actor *actor)
{
	struct process *process = process_get(model, pid_of(actor));

	if (!process || process == actor->process)
		return process;
	leave_process(model, actor);
	actor->process = process;
	process->actors++;
	process->leader_is_gone &= pid_of(actor) != actor->task.tid;
	return process;
}

/* Descriptors */

static inline struct descriptor descriptor_of(const struct process *process, s32 fd)
{
	struct descriptor found;

	if (fd == AT_FDCWD)
		return process->folder;
	found = descriptors_get(&process->descriptors, fd);
	if (!found.file && (u32)fd >= process->closed_from)
		found.changed = MAX(found.changed, process->closed_time);
	return found;
}

void process_set(struct model *model, struct process *process, s32 fd, struct descriptor descriptor)
{
	if (fd == AT_FDCWD) {
		file_hold(descriptor.file);
		file_drop(process->folder.file);
		process->folder = descriptor;
		process->folder.closes_on_exec = false;
	} else if (fd >= 0) {
		model_fail(model, descriptors_set(&process->descriptors, fd, descriptor));
	}
}

void process_close_range(struct model *model, struct process *process, u32 first, u32 last,
			 bool on_exec)
{
	model_fail(model, descriptors_close(&process->descriptors, first, last, on_exec));
	if (on_exec)
		return;
	if (!process->closed_time || first < process->closed_from)
		process->closed_from = first;
	process->closed_time = model->now;
}

/* NULL if it has ended, or if what it had at the fork is no longer known. */
static struct process *parent_of(const struct files *files, const struct process *process)
{
	struct map_entry *entry = map_find(&files->processes, MAP_KEY(process->parent_pid));
	struct process *parent = map_value(entry);

	return parent && parent->serial == process->parent_serial ? parent : NULL;
}

/* The furthest forebear that still has the same, since a listing may find only that process. */
static struct process *origin_of(const struct files *files, struct process *process, s32 fd)
{
	struct descriptor found = descriptor_of(process, fd);

	while (!found.file && !found.changed) {
		struct process *parent = parent_of(files, process);

		if (!parent)
			break;
		found = descriptor_of(parent, fd);
		if (!found.changed)
			process = parent;
	}
	return process;
}

static struct file *meet_descriptor(struct model *model, struct actor *actor, s32 fd)
{
	struct process *origin = origin_of(model->files, actor->process, fd);
	struct descriptor descriptor = descriptor_of(origin, fd);
	char label[64];

	if (!descriptor.file) {
		if (fd == AT_FDCWD)
			snprintf(label, sizeof(label), "[folder of %s]", actor->who.comm);
		else
			snprintf(label, sizeof(label), "[descriptor %d of %s]", fd,
				 actor->who.comm);
		descriptor.file = mystery_new(model, label);
		/* If it is, another file may take its number unseen. */
		descriptor.closes_on_exec = true;
		process_set(model, origin, fd, descriptor);
	}
	if (origin != actor->process)
		process_set(model, actor->process, fd, descriptor);
	return descriptor.file;
}

struct file *process_file(struct model *model, struct actor *actor, s32 fd)
{
	struct process *process = process_of(model, actor);

	if (!process || (fd < 0 && fd != AT_FDCWD))
		return NULL;
	return descriptor_of(process, fd).file ?: meet_descriptor(model, actor, fd);
}

/* Listings */

/* "pipe:[42]" is "[pipe]", and "anon_inode:[eventfd]" is "[eventfd]". */
static struct file *listed_file(struct model *model, const char *path)
{
	static const char anonymous[] = "anon_inode:", socket[] = "socket:[";
	char name[64];

	if (*path == '/')
		return file_below(model, NULL, path, strlen(path));
	if (!strncmp(path, socket, strlen(socket)))
		return file_of_socket(model, strtoull(path + strlen(socket), NULL, 10));
	if (!strncmp(path, anonymous, strlen(anonymous)))
		path += strlen(anonymous);
	path += *path == '[';
	snprintf(name, sizeof(name), "[%.*s]", (int)MIN(strcspn(path, ":]"), 32), path);
	return file_called(model, name);
}

/* What the events have told stands, and so does any change that the listing may have missed. */
static void take_listed(struct model *model, struct process *process, s32 fd, struct file *listed,
			bool closes_on_exec, u64 time)
{
	struct descriptor descriptor = descriptor_of(process, fd);
	struct file *known = descriptor.file;
	bool is_unsolved;

	if (descriptor.changed >= time)
		return;
	is_unsolved = known && file_is_unsolved(known);
	if (is_unsolved)
		mystery_solve(known, listed->solution ?: listed);
	if (is_unsolved && listed->socket)
		sockets_solve(model, known, listed->socket);
	if (!known || (known->standing == FILE_MYSTERIOUS && !known->is_socket &&
		       (!is_unsolved || listed->is_socket)))
		descriptor.file = listed;
	descriptor.closes_on_exec = closes_on_exec;
	process_set(model, process, fd, descriptor);
	process->complete |= fd == AT_FDCWD;
}

/* Births and ends */

void process_inherit(struct model *model, struct actor *parent, s32 pid)
{
	struct process *from = process_of(model, parent), *to = process_get(model, pid);

	if (!from || !to || from == to)
		return;
	process_forget(model, to);
	to->descriptors = descriptors_share(&from->descriptors);
	process_set(model, to, AT_FDCWD, from->folder);
	to->born = model->now;
	to->parent_serial = from->serial;
	to->parent_pid = pid_of(parent);
	to->complete = from->complete;
	to->closed_from = from->closed_from;
	to->closed_time = from->closed_time;
	to->leader_is_gone = false;
}

struct fork {
	s64 child_pid;
};

static void on_fork(void *self, const struct event *event, const void *fields)
{
	const struct fork *fork = fields;
	struct model *model = self;
	struct actor *child = actor_by_tid(model, event, fork->child_pid);

	if (!child || !event->actor || child->task.pid < 0)
		return;
	system_reach(model, &model->system, event->time);
	process_inherit(model, event->actor, child->task.pid);
	/* A thread keeps its process known, if it should outlive the leader. */
	process_of(model, child);
}

static void on_exec(void *self, const struct event *event, const void *fields)
{
	struct model *model = self;

	system_reach(model, &model->system, event->time);
	if (event->actor && process_of(model, event->actor))
		descriptors_exec(&event->actor->process->descriptors, event->time);
}

bool files_stop_forking(struct files *files, const struct actor *actor)
{
	struct map_entry *entry = map_find(&files->forking, MAP_KEY(KEY_OF(actor)));

	if (!entry)
		return false;
	map_remove(&files->forking, entry);
	return true;
}

static void on_forget(void *self, struct actor *actor)
{
	struct model *model = self;

	files_stop_forking(model->files, actor);
	/* If its tid is another's by now, so is the process. */
	if (pid_of(actor) == actor->task.tid && actor_find(model, &actor->who) &&
	    process_of(model, actor))
		actor->process->leader_is_gone = true;
	leave_process(model, actor);
}

void processes_bind(struct model *model)
{
	static const struct event_field fork_fields[] = { NUMBER_FIELD(fork, child_pid), { 0 } };

	/* Only subscriptions to events are lost when the model moves. */
	if (!model->files->processes.value_size)
		model_listen(model, forget, on_forget, model);
	model->files->processes.value_size = sizeof(struct process);
	model->files->forking.value_size = sizeof(struct actor *);
	model_on(model, "sched:sched_process_fork", fork_fields, on_fork, model);
	model_on(model, "sched:sched_process_exec", NULL, on_exec, model);
}

void processes_release(struct files *files)
{
	struct process *process;

	map_for_each(process, &files->processes)
		descriptors_release(&process->descriptors);
	map_release(&files->processes);
	map_release(&files->forking);
}

void process_list(struct model *model, s32 pid, s32 fd, const char *path, bool closes_on_exec,
		  u64 time)
{
	struct file *listed = *path ? listed_file(model, path) : NULL;
	struct process *process = process_get(model, pid);

	if (!process || !listed)
		return;
	take_listed(model, process, fd, listed, closes_on_exec, time);
	if (listed->socket)
		sockets_hold(listed->socket, pid);
}
