// SPDX-License-Identifier: MIT
/* Each process's descriptors and working folder, as far as the trace tells them. */
#include <fcntl.h>

#include "consumer/model/files/files.h"
#include "consumer/model/parts.h"

#define DESCRIPTORS_MAX (1 << 20) /* the kernel's default limit */
#define JOINED_MAX (2 * PATH_MAX + 2)

void files_release(struct model *model)
{
	struct files *files = model->files;
	struct process *process;

	if (!files)
		return;
	map_for_each(process, &files->processes)
		free(process->descriptors);
	map_release(&files->processes);
	map_release(&files->files);
	free(files);
}

void files_forget(struct model *model)
{
	if (!model->files)
		return;
	model->files->epoch++;
	model->files->forking_count = 0;
}

/* Files */

static struct file *file_at(struct model *model, struct file *mystery, const char *path)
{
	struct file *file = model_row(model, &model->files->files,
				      MAP_KEY(KEY_OF(mystery), KEY_OF(path)));

	if (file) {
		file->mystery = mystery;
		file->path = path;
	}
	return file;
}

struct file *file_get(struct model *model, const char *path)
{
	return file_at(model, NULL, model_string(model, path));
}

/* Appends the parts of a path to `joined`, without "." and what ".." takes back. */
static size_t append_parts(char *joined, size_t used, const char *path, size_t length)
{
	for (const char *end = path + length, *next; path < end; path = next + 1) {
		const char *last = memrchr(joined, '/', used);
		size_t size;

		next = memchr(path, '/', end - path) ?: end;
		size = next - path;
		if (!size || (size == 1 && *path == '.'))
			continue;
		if (size == 2 && !memcmp(path, "..", 2) && last &&
		    (joined + used - last != 3 || memcmp(last, "/..", 3) != 0)) {
			used = last - joined;
		} else if (used + size + 1 < JOINED_MAX) {
			joined[used] = '/';
			memcpy(joined + used + 1, path, size);
			used += size + 1;
		}
	}
	return used;
}

static const char *join(struct model *model, const char *base, const char *path, size_t length)
{
	char joined[JOINED_MAX];
	size_t used = append_parts(joined, append_parts(joined, 0, base, strlen(base)), path,
				   length);

	return model_text(model, used ? joined : "/", MAX(used, 1));
}

struct file *file_below(struct model *model, struct file *base, const char *path, size_t length)
{
	if (length && *path == '/')
		return file_at(model, NULL, join(model, "", path, length));
	if (!base || !length)
		return base;
	if (!base->path)
		return file_at(model, base, join(model, "", path, length));
	return file_at(model, base->mystery, join(model, base->path, path, length));
}

const char *file_known_name(struct model *model, const struct file *file)
{
	if (!file->mystery)
		return file->path;
	if (!file->mystery->path)
		return NULL;
	return join(model, file->mystery->path, file->path, strlen(file->path));
}

const char *file_name(struct model *model, const struct file *file)
{
	const char *name = file_known_name(model, file);
	char joined[JOINED_MAX + 64];

	if (name || !file->mystery)
		return name ?: file->label;
	snprintf(joined, sizeof(joined), "%s%s", file->mystery->label,
		 file->path[1] ? file->path : "");
	return model_string(model, joined);
}

/* Processes */

void process_forget(struct process *process)
{
	free(process->descriptors);
	*process = (struct process){ process->epoch };
}

static inline struct process *up_to_date(const struct model *model, struct process *process)
{
	if (process && unlikely(process->epoch != model->files->epoch)) {
		process_forget(process);
		process->epoch = model->files->epoch;
	}
	return process;
}

struct process *process_get(struct model *model, s32 pid)
{
	return up_to_date(model, model_row(model, &model->files->processes, MAP_KEY(pid)));
}

struct process *process_of(struct model *model, struct actor *actor)
{
	if (actor->process)
		return up_to_date(model, actor->process);
	actor->process = process_get(model,
				     actor->task.pid < 0 ? actor->task.tid : actor->task.pid);
	return actor->process;
}

struct descriptor *process_descriptor(struct model *model, struct process *process, u64 fd)
{
	if (!process || fd >= DESCRIPTORS_MAX)
		return NULL;
	if (fd >= process->count) {
		size_t count = MAX(2 * process->count, fd + 1);
		struct descriptor *grown = reallocarray(process->descriptors, count,
							sizeof(*grown));

		if (!grown) {
			model_fail(model, -ENOMEM);
			return NULL;
		}
		memset(grown + process->count, 0, (count - process->count) * sizeof(*grown));
		process->descriptors = grown;
		process->count = count;
	}
	return &process->descriptors[fd];
}

static struct file *new_mystery(struct model *model, const struct actor *actor, s32 fd)
{
	char label[64];
	struct file *file;

	if (fd == AT_FDCWD)
		snprintf(label, sizeof(label), "[folder of %s]", actor->who.comm);
	else
		snprintf(label, sizeof(label), "[descriptor %d of %s]", fd, actor->who.comm);
	file = model_row(model, &model->files->files, MAP_KEY(model->files->files.count));
	if (file)
		file->label = model_string(model, label);
	return file;
}

static struct descriptor *slot_of(struct model *model, struct process *process, s32 fd)
{
	return process && fd == AT_FDCWD ? &process->folder :
					   process_descriptor(model, process, (u32)fd);
}

/* The furthest forebear's that is still the same, since a listing may find only that process. */
static struct descriptor *origin_of(struct model *model, struct process *process, s32 fd)
{
	struct descriptor *found = slot_of(model, process, fd), *above;

	while (!found->file && !found->changed && process->parent &&
	       up_to_date(model, process->parent)->born < process->born &&
	       (above = slot_of(model, process->parent, fd)) && !above->changed) {
		found = above;
		process = process->parent;
	}
	return found;
}

struct file *process_file(struct model *model, struct actor *actor, s32 fd)
{
	struct process *process = process_of(model, actor);
	struct descriptor *descriptor = slot_of(model, process, fd), *origin;

	if (!descriptor || descriptor->file)
		return descriptor ? descriptor->file : NULL;
	origin = origin_of(model, process, fd);
	if (!origin->file) {
		origin->file = new_mystery(model, actor, fd);
		/* If it is, another file may take its number unseen. */
		origin->closes_on_exec = true;
	}
	*descriptor = *origin;
	return descriptor->file;
}

void process_inherit(struct model *model, struct actor *parent, s32 pid, u64 time)
{
	struct process *from = process_of(model, parent), *to = process_get(model, pid);

	if (!from || !to || from == to)
		return;
	process_forget(to);
	to->born = time;
	to->parent = from;
	to->complete = from->complete;
	to->folder = from->folder;
	if (from->count && process_descriptor(model, to, from->count - 1))
		memcpy(to->descriptors, from->descriptors, from->count * sizeof(*to->descriptors));
}

void process_exec(struct model *model, const struct event *event)
{
	struct process *process;

	if (!event->actor || !model->has.call_entries)
		return;
	system_apply_listings(model, event->time);
	process = process_of(model, event->actor);
	for (size_t fd = 0; process && fd < process->count; fd++)
		if (process->descriptors[fd].closes_on_exec)
			process->descriptors[fd] = (struct descriptor){ .changed = event->time };
}

struct fork {
	s64 child_pid;
};

static void on_fork(void *self, const struct event *event, const void *fields)
{
	const struct fork *fork = fields;
	struct actor *child = actor_by_tid(self, event, fork->child_pid);

	if (!child || !event->actor || child->task.pid < 0)
		return;
	system_apply_listings(self, event->time);
	process_inherit(self, event->actor, child->task.pid, event->time);
}

static void on_exec(void *self, const struct event *event, const void *fields)
{
	process_exec(self, event);
}

void files_bind(struct model *model)
{
	static const struct event_field fork_fields[] = { NUMBER_FIELD(fork, child_pid), { 0 } };

	model->files = model_alloc(model, sizeof(*model->files));
	if (!model->files || !model->has.call_entries)
		return;
	model->files->files.value_size = sizeof(struct file);
	model->files->processes.value_size = sizeof(struct process);
	model_on(model, "sched:sched_process_fork", fork_fields, on_fork, model);
	model_on(model, "sched:sched_process_exec", NULL, on_exec, model);
}

/* Listings */

static const char *plain_name(struct model *model, const char *path)
{
	static const char anonymous[] = "anon_inode:";
	char name[64];

	if (*path == '/')
		return model_string(model, path);
	if (!strncmp(path, anonymous, strlen(anonymous)))
		path += strlen(anonymous);
	path += *path == '[';
	snprintf(name, sizeof(name), "[%.*s]", (int)MIN(strcspn(path, ":]"), 32), path);
	return model_string(model, name);
}

/* What the events have told stands, and so does any change that the listing may have missed. */
static bool take_listed(struct model *model, struct descriptor *descriptor, const char *path,
			u64 time)
{
	if (!descriptor || !*path || descriptor->changed >= time)
		return false;
	if (!descriptor->file || descriptor->file->mystery)
		descriptor->file = file_at(model, NULL, plain_name(model, path));
	else if (!descriptor->file->path)
		descriptor->file->path = plain_name(model, path);
	return true;
}

void process_list_folder(struct model *model, struct process *process, const char *path, u64 time)
{
	process->complete |= take_listed(model, &process->folder, path, time);
}

void process_list_descriptor(struct model *model, struct process *process, u64 fd, const char *path,
			     bool closes_on_exec, u64 time)
{
	struct descriptor *descriptor = process_descriptor(model, process, fd);

	if (take_listed(model, descriptor, path, time))
		descriptor->closes_on_exec = closes_on_exec;
}
