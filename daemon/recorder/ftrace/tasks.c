// SPDX-License-Identifier: MIT
/*
 * A record has only a tid. The rest of a task comes from /proc at the start, and from then on from
 * the side's events, since a task may be gone by the time that its records are read.
 */
#include <linux/sched.h>
#include <sys/stat.h>

#include "consumer/read/trace/cgroups.h"
#include "daemon/recorder/ftrace/parts.h"

/* Tasks in any further cgroup have none. */
#define CGROUPS_MAX 65536

struct tasks {
	struct map cgroups; /* their ids, by path */
	bool is_being_born;
};

bool tasks_read_proc(s32 tid, const char *file, char *text, size_t size)
{
	CLEANUP(fclose) FILE *in = NULL;
	char path[64];
	size_t length;

	snprintf(path, sizeof(path), "/proc/%d/%s", tid, file);
	in = fopen(path, "re");
	length = in ? fread(text, 1, size - 1, in) : 0;
	text[length] = '\0';
	return length;
}

static u64 find_cgroup_id(const char *path)
{
	static const char *const mounts[] = { "/sys/fs/cgroup/unified", "/sys/fs/cgroup" };

	/* The hierarchy need not be mounted. */
	if (!strcmp(path, "/"))
		return CGROUP_ROOT_ID;
	for (size_t i = 0; i < ARRAY_SIZE(mounts); i++) {
		char whole[PATH_MAX];
		struct stat status;

		snprintf(whole, sizeof(whole), "%s%s", mounts[i], path);
		if (!stat(whole, &status))
			return status.st_ino;
	}
	return 0;
}

/* `id` is 0 if the caller does not know it. */
static void set_cgroup(struct tasks *tasks, struct packed_task *task, const char *path, u64 id)
{
	struct map_entry *entry = map_find(&tasks->cgroups, path, strlen(path));

	if (!entry && tasks->cgroups.count < CGROUPS_MAX)
		entry = map_add(&tasks->cgroups, path, strlen(path));
	task->record.cgroup = 0;
	task->cgroup_path = NULL;
	if (!entry)
		return;
	if (id || !*entry->value)
		*entry->value = id ?: find_cgroup_id(path);
	task->record.cgroup = *entry->value;
	if (*entry->value && strcmp(path, "/"))
		task->cgroup_path = entry->key;
}

static void read_cgroup(struct tasks *tasks, struct packed_task *task)
{
	char text[PATH_MAX], *rest = text, *line;

	task->record.cgroup = 0;
	task->cgroup_path = NULL;
	tasks_read_proc(task->record.tid, "cgroup", text, sizeof(text));
	while ((line = strsep(&rest, "\n")))
		if (!strncmp(line, "0::/", strlen("0::/")))
			set_cgroup(tasks, task, line + strlen("0::"), 0);
}

/* Returns false if the task is gone. */
static bool read_task(struct tasks *tasks, struct packed_task *task)
{
	char name[64];

	if (!tasks_read_proc(task->record.tid, "comm", name, sizeof(name)))
		return false;
	name[strlen(name) - 1] = '\0';
	/* /proc adds what a worker last did. */
	if (!strncmp(name, "kworker/", strlen("kworker/")) && name[strlen("kworker/")] != 'R')
		name[strcspn(name, "+-")] = '\0';
	memset(task->record.comm, 0, RUBATO_COMM_SIZE);
	memcpy(task->record.comm, name, strnlen(name, RUBATO_COMM_SIZE - 1));
	read_cgroup(tasks, task);
	return true;
}

/* For one whose birth was lost. */
static void describe(void *context, struct packed_task *task)
{
	struct tasks *tasks = context;
	const char *line;
	char status[512];

	if (tasks->is_being_born || !read_task(tasks, task))
		return;
	tasks_read_proc(task->record.tid, "status", status, sizeof(status));
	line = strstr(status, "\nTgid:");
	if (line)
		task->record.pid = atoi(line + strlen("\nTgid:"));
}

static void survey_process(struct ftrace *ftrace, s32 pid)
{
	CLEANUP(closedir) DIR *threads = NULL;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	threads = opendir(path);
	for (const struct dirent *thread; threads && (thread = readdir(threads));) {
		struct packed_task task = { .record = { atoi(thread->d_name), pid } };
		struct roster_entry *entry;

		if (!task.record.tid || !read_task(ftrace->tasks, &task))
			continue;
		entry = roster_get(ftrace->roster, task.record.tid, 0);
		task.record.start_ns = entry->now.record.start_ns;
		roster_change(ftrace->roster, entry, entry->since, &task);
	}
}

void tasks_survey(struct ftrace *ftrace)
{
	CLEANUP(closedir) DIR *processes = opendir("/proc");

	ftrace->tasks->is_being_born = true;
	for (const struct dirent *process; processes && (process = readdir(processes));)
		if (atoi(process->d_name))
			survey_process(ftrace, atoi(process->d_name));
	ftrace->tasks->is_being_born = false;
}

struct birth {
	s32 pid;
	u64 clone_flags;
	char comm[];
} __packed;

static void take_birth(struct lane *lane, const struct packed_event *event)
{
	const struct birth *birth = event->payload;
	struct ftrace *ftrace = lane->ftrace;
	struct ftrace_hook *hook = ftrace->hook;
	const struct packed_task parent = *event->task;
	struct packed_task child = parent;
	struct roster_entry *entry;

	child.record.tid = birth->pid;
	child.record.start_ns = event->time;
	if (!(birth->clone_flags & CLONE_THREAD))
		child.record.pid = birth->pid;
	/* No event says which. */
	if (birth->clone_flags & CLONE_INTO_CGROUP)
		read_cgroup(ftrace->tasks, &child);
	ftrace->tasks->is_being_born = true;
	entry = roster_birth(ftrace->roster, birth->pid, event->time, child.record.pid);
	ftrace->tasks->is_being_born = false;
	roster_change(ftrace->roster, entry, event->time, &child);
	roster_name(ftrace->roster, entry, event->time, birth->comm, RUBATO_COMM_SIZE);
	if (hook && hook->born)
		hook->born(hook, &parent, roster_at(entry, event->time));
}

struct move_to_cgroup {
	s32 dst_root;
	u64 dst_id;
	s32 pid;
	char dst_path[];
} __packed;

static void move_task(struct ftrace *ftrace, struct roster_entry *entry,
		      const struct packed_event *event)
{
	const struct move_to_cgroup *move = event->payload;
	struct packed_task task = *roster_at(entry, event->time);

	set_cgroup(ftrace->tasks, &task, move->dst_path, move->dst_id);
	roster_change(ftrace->roster, entry, event->time, &task);
}

/* The event names only the leader if a whole process moves, as it does but for threaded cgroups. */
static void take_move(struct lane *lane, const struct packed_event *event)
{
	const struct move_to_cgroup *move = event->payload;
	struct ftrace *ftrace = lane->ftrace;

	if (move->dst_root)
		return;
	move_task(ftrace, roster_get(ftrace->roster, move->pid, event->time), event);
	for (size_t i = 0; i < ROSTER_BUCKETS; i++)
		for (struct roster_entry *at = ftrace->roster->buckets[i]; at; at = at->next)
			if (at->now.record.pid == move->pid && !at->ended)
				move_task(ftrace, at, event);
}

static const struct schema_field birth_fields[] = {
	LAYOUT_INTEGER(birth, pid),
	LAYOUT_INTEGER(birth, clone_flags),
	LAYOUT_STRING(birth, comm),
};

static const struct schema_field move_fields[] = {
	LAYOUT_INTEGER(move_to_cgroup, dst_root),
	LAYOUT_INTEGER(move_to_cgroup, dst_id),
	LAYOUT_INTEGER(move_to_cgroup, pid),
	LAYOUT_STRING(move_to_cgroup, dst_path),
};

int tasks_watch(struct ftrace *ftrace)
{
	static const struct side_event events[] = {
		{ "task:task_newtask", take_birth, SIDE_FIELDS(birth_fields) },
		{ "task:task_rename" },
		{ "sched:sched_process_exit" },
	};
	static const struct side_event moves = { "cgroup:cgroup_attach_task", take_move,
						 SIDE_FIELDS(move_fields) };
	int ret = 0;

	ftrace->tasks = calloc(1, sizeof(*ftrace->tasks));
	if (!ftrace->tasks)
		return -ENOMEM;
	ftrace->tasks->cgroups.value_size = sizeof(u64);
	ftrace->roster->describe = describe;
	ftrace->roster->context = ftrace->tasks;
	for (size_t i = 0; !ret && i < ARRAY_SIZE(events); i++)
		ret = side_watch(ftrace, &events[i], NULL);
	/* A kernel may have no cgroups. */
	side_watch(ftrace, &moves, NULL);
	return ret;
}

void tasks_free(struct tasks *tasks)
{
	if (tasks)
		map_release(&tasks->cgroups);
	free(tasks);
}
