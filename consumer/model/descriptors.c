// SPDX-License-Identifier: MIT
/* Each process's descriptors and working folder, as far as the trace tells them. */
#include <fcntl.h>

#include "consumer/model/descriptors.h"

#define DESCRIPTORS_MAX (1 << 20) /* the kernel's default limit */
#define JOINED_MAX (2 * PATH_MAX + 2)

int files_new(struct analysis *analysis)
{
	analysis->files = calloc(1, sizeof(*analysis->files));
	return analysis->files ? 0 : -ENOMEM;
}

void files_free(struct files *files)
{
	struct process *process;

	if (!files)
		return;
	map_for_each(process, &files->processes)
		free(process->descriptors);
	map_release(&files->processes);
	map_release(&files->files);
	free(files);
}

void files_forget(struct analysis *analysis)
{
	analysis->files->epoch++;
	analysis->files->forking_count = 0;
}

/* Files */

static struct file *file_at(struct analysis *analysis, struct file *mystery, const char *path)
{
	struct file *file;

	if (ROW(analysis, files->files, file, KEY_OF(mystery), KEY_OF(path))) {
		file->mystery = mystery;
		file->path = path;
	}
	return file;
}

struct file *file_get(struct analysis *analysis, const char *path)
{
	return file_at(analysis, NULL, analysis_text(analysis, path));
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

static const char *join(struct analysis *analysis, const char *base, const char *path,
			size_t length)
{
	char joined[JOINED_MAX];
	size_t used = append_parts(joined, append_parts(joined, 0, base, strlen(base)), path,
				   length);

	return report_intern(analysis->report, used ? joined : "/", MAX(used, 1));
}

struct file *file_below(struct analysis *analysis, struct file *base, const char *path,
			size_t length)
{
	if (length && *path == '/')
		return file_at(analysis, NULL, join(analysis, "", path, length));
	if (!base || !length)
		return base;
	if (!base->path)
		return file_at(analysis, base, join(analysis, "", path, length));
	return file_at(analysis, base->mystery, join(analysis, base->path, path, length));
}

const char *file_known_name(struct analysis *analysis, const struct file *file)
{
	if (!file->mystery)
		return file->path;
	if (!file->mystery->path)
		return NULL;
	return join(analysis, file->mystery->path, file->path, strlen(file->path));
}

const char *file_name(struct analysis *analysis, const struct file *file)
{
	const char *name = file_known_name(analysis, file);

	if (name || !file->mystery)
		return name ?: file->label;
	name = report_printf(analysis->report, "%s%s", file->mystery->label,
			     file->path[1] ? file->path : "");
	return analysis_text(analysis, name);
}

/* Processes */

void process_forget(struct process *process)
{
	free(process->descriptors);
	*process = (struct process){ process->epoch };
}

static inline struct process *up_to_date(const struct analysis *analysis, struct process *process)
{
	if (process && unlikely(process->epoch != analysis->files->epoch)) {
		process_forget(process);
		process->epoch = analysis->files->epoch;
	}
	return process;
}

struct process *process_get(struct analysis *analysis, s32 pid)
{
	struct process *process;

	return up_to_date(analysis, ROW(analysis, files->processes, process, pid));
}

struct process *process_of(struct analysis *analysis, struct actor *actor)
{
	if (actor->process)
		return up_to_date(analysis, actor->process);
	actor->process = process_get(analysis,
				     actor->task.pid < 0 ? actor->task.tid : actor->task.pid);
	return actor->process;
}

struct descriptor *process_descriptor(struct analysis *analysis, struct process *process, u64 fd)
{
	if (!process || fd >= DESCRIPTORS_MAX)
		return NULL;
	if (fd >= process->count) {
		size_t count = MAX(2 * process->count, fd + 1);
		struct descriptor *grown = reallocarray(process->descriptors, count,
							sizeof(*grown));

		if (!grown) {
			analysis->report->failed = true;
			return NULL;
		}
		memset(grown + process->count, 0, (count - process->count) * sizeof(*grown));
		process->descriptors = grown;
		process->count = count;
	}
	return &process->descriptors[fd];
}

static struct file *new_mystery(struct analysis *analysis, const struct actor *actor, s32 fd)
{
	char label[64];
	struct file *file;

	if (fd == AT_FDCWD)
		snprintf(label, sizeof(label), "[folder of %s]", actor->comm);
	else
		snprintf(label, sizeof(label), "[descriptor %d of %s]", fd, actor->comm);
	if (ROW(analysis, files->files, file, 0, 0, analysis->files->files.count))
		file->label = analysis_text(analysis, label);
	return file;
}

static struct descriptor *slot_of(struct analysis *analysis, struct process *process, s32 fd)
{
	return process && fd == AT_FDCWD ? &process->folder :
					   process_descriptor(analysis, process, (u32)fd);
}

/* The furthest forebear's that is still the same, since a listing may find only that process. */
static struct descriptor *origin_of(struct analysis *analysis, struct process *process, s32 fd)
{
	struct descriptor *found = slot_of(analysis, process, fd), *above;

	while (!found->file && !found->changed && process->parent &&
	       up_to_date(analysis, process->parent)->born < process->born &&
	       (above = slot_of(analysis, process->parent, fd)) && !above->changed) {
		found = above;
		process = process->parent;
	}
	return found;
}

struct file *process_file(struct analysis *analysis, struct actor *actor, s32 fd)
{
	struct process *process = process_of(analysis, actor);
	struct descriptor *descriptor = slot_of(analysis, process, fd), *origin;

	if (!descriptor || descriptor->file)
		return descriptor ? descriptor->file : NULL;
	origin = origin_of(analysis, process, fd);
	if (!origin->file) {
		origin->file = new_mystery(analysis, actor, fd);
		/* If it is, another file may take its number unseen. */
		origin->closes_on_exec = true;
	}
	*descriptor = *origin;
	return descriptor->file;
}

void process_inherit(struct analysis *analysis, struct actor *parent, s32 pid, u64 time)
{
	struct process *from = process_of(analysis, parent), *to = process_get(analysis, pid);

	if (!from || !to || from == to)
		return;
	process_forget(to);
	to->born = time;
	to->parent = from;
	to->complete = from->complete;
	to->folder = from->folder;
	if (from->count && process_descriptor(analysis, to, from->count - 1))
		memcpy(to->descriptors, from->descriptors, from->count * sizeof(*to->descriptors));
}

void process_fork(struct analysis *analysis, struct actor *parent, struct actor *child, u64 time)
{
	if (!analysis->has[EVENT_CALL_ENTRY] || child->task.pid < 0)
		return;
	system_apply_listings(analysis, time);
	process_inherit(analysis, parent, child->task.pid, time);
}

void on_exec(struct analysis *analysis, const struct event *event)
{
	struct process *process;

	if (!event->actor || !analysis->has[EVENT_CALL_ENTRY])
		return;
	system_apply_listings(analysis, event->time);
	process = process_of(analysis, event->actor);
	for (size_t fd = 0; process && fd < process->count; fd++)
		if (process->descriptors[fd].closes_on_exec)
			process->descriptors[fd] = (struct descriptor){ .changed = event->time };
}

/* Listings */

static const char *plain_name(struct analysis *analysis, const char *path)
{
	static const char anonymous[] = "anon_inode:";
	char name[64];

	if (*path == '/')
		return analysis_text(analysis, path);
	if (!strncmp(path, anonymous, strlen(anonymous)))
		path += strlen(anonymous);
	path += *path == '[';
	snprintf(name, sizeof(name), "[%.*s]", (int)MIN(strcspn(path, ":]"), 32), path);
	return analysis_text(analysis, name);
}

/* What the events have told stands, and so does any change that the listing may have missed. */
static bool take_listed(struct analysis *analysis, struct descriptor *descriptor, const char *path,
			u64 time)
{
	if (!descriptor || !*path || descriptor->changed >= time)
		return false;
	if (!descriptor->file || descriptor->file->mystery)
		descriptor->file = file_at(analysis, NULL, plain_name(analysis, path));
	else if (!descriptor->file->path)
		descriptor->file->path = plain_name(analysis, path);
	return true;
}

void process_list_folder(struct analysis *analysis, struct process *process, const char *path,
			 u64 time)
{
	process->complete |= take_listed(analysis, &process->folder, path, time);
}

void process_list_descriptor(struct analysis *analysis, struct process *process, u64 fd,
			     const char *path, bool closes_on_exec, u64 time)
{
	struct descriptor *descriptor = process_descriptor(analysis, process, fd);

	if (take_listed(analysis, descriptor, path, time))
		descriptor->closes_on_exec = closes_on_exec;
}
