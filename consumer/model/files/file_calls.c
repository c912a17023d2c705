// SPDX-License-Identifier: MIT
/* What syscalls do to descriptors and files. */
#include <fcntl.h>
#include <linux/close_range.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "consumer/model/files/processes.h"
#include "consumer/model/parts.h"

enum action {
	DO_OTHER,
	DO_READ,
	DO_WRITE,
	DO_COPY, /* `more` is the descriptor written to */
	DO_SYNC,
	DO_OPEN, /* for this, the next and DO_DUP, `more` has the flags */
	DO_PAIR,
	DO_CLOSE,
	DO_CLOSE_RANGE,
	DO_DUP,
	DO_FCNTL,
	DO_IOCTL,
	DO_CHDIR,
	DO_FORK,
	DO_EXEC,
	DO_EXIT
};

#define NO (-1)
#define ALWAYS (-2) /* in place of flags: it is closed on exec, or may be */

struct file_call {
	const char *names; /* with a space on both sides of each */
	enum action action;
	s8 fd; /* by argument; with a path, the folder that it is relative to */
	s8 path;
	s8 more;
	const char *creates;
};

/* clang-format off */
static const struct file_call file_calls[] = {
	{ " read readv pread64 preadv preadv2 recv recvfrom recvmsg ", DO_READ, 0, NO },
	{ " write writev pwrite64 pwritev pwritev2 send sendto sendmsg ", DO_WRITE, 0, NO },
	{ " sendfile sendfile64 ", DO_COPY, 1, NO, 0 },
	{ " splice copy_file_range ", DO_COPY, 0, NO, 2 },
	{ " tee ", DO_COPY, 0, NO, 1 },
	{ " arm_sync_file_range fdatasync fsync sync_file_range sync_file_range2 syncfs ", DO_SYNC, 0, NO },
	{ " open ", DO_OPEN, NO, 0, 1 },
	{ " creat ", DO_OPEN, NO, 0, NO },
	{ " openat ", DO_OPEN, 0, 1, 2 },
	{ " openat2 ", DO_OPEN, 0, 1, ALWAYS },
	{ " socket ", DO_OPEN, NO, NO, 1, SOCKET_LABEL },
	{ " accept ", DO_OPEN, NO, NO, NO, SOCKET_LABEL },
	{ " accept4 ", DO_OPEN, NO, NO, 3, SOCKET_LABEL },
	{ " eventfd eventfd2 ", DO_OPEN, NO, NO, ALWAYS, "[eventfd]" },
	{ " epoll_create epoll_create1 ", DO_OPEN, NO, NO, ALWAYS, "[eventpoll]" },
	{ " timerfd_create ", DO_OPEN, NO, NO, 1, "[timerfd]" },
	{ " signalfd signalfd4 ", DO_OPEN, NO, NO, ALWAYS, "[signalfd]" },
	{ " inotify_init inotify_init1 ", DO_OPEN, NO, NO, ALWAYS, "[inotify]" },
	{ " memfd_create memfd_secret ", DO_OPEN, NO, NO, ALWAYS, "[memfd]" },
	{ " fanotify_init fsmount fsopen fspick io_uring_setup mq_open open_by_handle_at open_tree"
	  " perf_event_open pidfd_getfd pidfd_open userfaultfd ", DO_OPEN, NO, NO, ALWAYS, "[other]" },
	{ " pipe ", DO_PAIR, NO, NO, NO, "[pipe]" },
	{ " pipe2 ", DO_PAIR, NO, NO, 1, "[pipe]" },
	{ " socketpair ", DO_PAIR, NO, NO, 1, SOCKET_LABEL },
	{ " close ", DO_CLOSE, 0, NO },
	{ " close_range ", DO_CLOSE_RANGE, NO, NO },
	{ " dup dup2 ", DO_DUP, 0, NO, NO },
	{ " dup3 ", DO_DUP, 0, NO, 2 },
	{ " fcntl fcntl64 ", DO_FCNTL, 0, NO },
	{ " ioctl ", DO_IOCTL, 0, NO },
	{ " chdir ", DO_CHDIR, NO, 0 },
	{ " fchdir ", DO_CHDIR, 0, NO },
	{ " clone clone3 fork vfork ", DO_FORK, NO, NO },
	{ " execve ", DO_EXEC, NO, 0 },
	{ " execveat ", DO_EXEC, 0, 1 },
	{ " exit_group ", DO_EXIT, NO, NO },
	{ " _llseek fadvise64 fallocate fchmod fchown flock fstat64 fstatfs ftruncate ftruncate64"
	  " getdents getdents64 lseek newfstat readahead recvmmsg sendmmsg vmsplice ", DO_OTHER, 0, NO },
	{ " access chmod chown getxattr lchown lgetxattr link listxattr lstat64 mkdir mknod newlstat"
	  " newstat readlink rename rmdir setxattr stat64 statfs truncate truncate64 unlink utimes ",
	  DO_OTHER, NO, 0 },
	{ " faccessat faccessat2 fchmodat fchmodat2 fchownat fstatat64 linkat mkdirat mknodat"
	  " newfstatat readlinkat renameat renameat2 statx unlinkat utimensat ", DO_OTHER, 0, 1 },
	{ " symlink ", DO_OTHER, NO, 1 },
	{ " symlinkat ", DO_OTHER, 1, 2 },
};
/* clang-format on */

const struct file_call *file_call_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(file_calls); i++)
		if (name_is_among(name, file_calls[i].names))
			return &file_calls[i];
	return NULL;
}

static void set_descriptor(struct model *model, struct actor *actor, u64 fd, struct file *file,
			   bool closes_on_exec)
{
	if ((s32)fd >= 0)
		process_set(model, actor->process, (s32)fd,
			    (struct descriptor){ file, model->now, closes_on_exec });
}

/* The file at a call's path, which may be relative to a descriptor. */
static struct file *path_file(struct model *model, const struct event *event,
			      const struct file_call *how)
{
	const struct schema_class *class = event->item->type->class;
	s32 fd = how->fd == NO ? AT_FDCWD : (s32)event->actor->arguments[how->fd];
	struct file *folder = NULL;
	struct field_value path;

	if (how->path >= class->field_count || class->fields[how->path].type != SCHEMA_STRING)
		return NULL;
	path = field_get(event->item, how->path);
	if (!path.data && path.number)
		return file_called(model, "[a path that could not be read]");
	if (!path.data || !path.length)
		return process_file(model, event->actor, fd);
	if (*path.data != '/')
		folder = process_file(model, event->actor, fd);
	return file_below(model, folder, (const char *)path.data, path.length);
}

/* Forks, in a trace without sched_process_fork. Whichever task returns first passes the files on. */

static void start_forking(struct model *model, struct actor *actor)
{
	struct actor **place = model_row(model, &model->files->forking, MAP_KEY(KEY_OF(actor)));

	if (place)
		*place = actor;
}

static void parent_returns(struct model *model, const struct call *call)
{
	struct process *child;

	if (!files_stop_forking(model->files, call->actor) || call->result <= 0)
		return;
	if (!strcmp(call->syscall->name, "clone") && call->actor->arguments[0] & CLONE_THREAD)
		return;
	child = process_get(model, (s32)call->result);
	if (child && child->born < call->when.start)
		process_inherit(model, call->actor, (s32)call->result);
}

static void child_returns(struct model *model, struct actor *child)
{
	struct actor **forking, *parent = NULL;

	if (child->task.tid != child->task.pid || child->process->born >= child->task.start_ns)
		return;
	map_for_each(forking, &model->files->forking) {
		if ((*forking)->call.when.start > child->task.start_ns)
			continue;
		/* If several processes are forking, the parent's return will tell. */
		if (parent && parent->task.pid != (*forking)->task.pid)
			return;
		parent = *forking;
	}
	if (files_stop_forking(model->files, parent))
		process_inherit(model, parent, child->task.pid);
	else
		process_forget(model, child->process);
}

/* Entries and exits */

void files_enter(struct model *model, const struct event *event)
{
	struct actor *actor = event->actor;
	struct call *call = &actor->call;
	const struct file_call *how = call->syscall->on_files;

	system_reach(model, &model->system, event->time);
	if (unlikely(model->files->tree.count >= model->files->sweep_at))
		files_sweep(model);
	if (!process_of(model, actor))
		return;
	if (how->path != NO)
		call->file = path_file(model, event, how);
	else if (how->fd != NO)
		call->file = process_file(model, actor, (s32)actor->arguments[how->fd]);
	if (how->action == DO_COPY)
		call->copied_to = process_file(model, actor, (s32)actor->arguments[how->more]);
	/* Another thread can be given the number before this call returns. */
	else if (how->action == DO_CLOSE)
		set_descriptor(model, actor, actor->arguments[how->fd], NULL, false);
	else if (how->action == DO_EXIT)
		process_forget(model, actor->process);
	else if (how->action == DO_FORK && !model->has.forks)
		start_forking(model, actor);
}

static bool closes_on_exec(const struct call *call)
{
	s8 flags = call->syscall->on_files->more;

	return flags == ALWAYS || (flags != NO && call->actor->arguments[flags] & O_CLOEXEC);
}

static struct file *create_file(struct model *model, const struct file_call *how)
{
	if (model->sockets && how->creates && !strcmp(how->creates, SOCKET_LABEL))
		return file_of_socket(model, 0);
	return file_called(model, how->creates);
}

/* An older trace lacks their numbers, but those are always the two lowest that are free. */
static void open_pair(struct model *model, const struct call *call)
{
	const struct process *process = call->actor->process;
	struct file *ends[] = { create_file(model, call->syscall->on_files), call->file };
	const struct rubato_item *exit = model->event->item;
	int first = schema_field_index(exit->type->class, "first_fd");
	int second = schema_field_index(exit->type->class, "second_fd");

	model->files->twin = ends[0];
	if (first >= 0 && second >= 0) {
		set_descriptor(model, call->actor, field_get(exit, first).number, ends[1],
			       closes_on_exec(call));
		set_descriptor(model, call->actor, field_get(exit, second).number, ends[0],
			       closes_on_exec(call));
		return;
	}
	if (!process->complete || !model->has.all_calls)
		return;
	for (u32 fd = 0, left = 2; left; fd++) {
		if (descriptors_get(&process->descriptors, fd).file)
			continue;
		set_descriptor(model, call->actor, fd, ends[--left], closes_on_exec(call));
	}
}

static void control(struct model *model, const struct call *call, bool is_ioctl)
{
	struct actor *actor = call->actor;
	u32 fd = actor->arguments[0], command = actor->arguments[1];

	if (is_ioctl && (command == FIOCLEX || command == FIONCLEX))
		set_descriptor(model, actor, fd, call->file, command == FIOCLEX);
	else if (!is_ioctl && (command == F_DUPFD || command == F_DUPFD_CLOEXEC))
		set_descriptor(model, actor, call->result, call->file, command == F_DUPFD_CLOEXEC);
	else if (!is_ioctl && command == F_SETFD)
		set_descriptor(model, actor, fd, call->file, actor->arguments[2] & FD_CLOEXEC);
}

static void succeed(struct model *model, struct call *call)
{
	const struct file_call *how = call->syscall->on_files;
	struct process *process = process_of(model, call->actor);
	const u64 *arguments = call->actor->arguments;

	if (!process)
		return;
	if (how->creates)
		call->file = create_file(model, how);
	if (how->action == DO_OPEN || how->action == DO_DUP)
		set_descriptor(model, call->actor, call->result, call->file, closes_on_exec(call));
	else if (how->action == DO_PAIR)
		open_pair(model, call);
	else if (how->action == DO_CLOSE_RANGE)
		process_close_range(model, process, arguments[0], arguments[1],
				    arguments[2] & CLOSE_RANGE_CLOEXEC);
	else if (how->action == DO_FCNTL || how->action == DO_IOCTL)
		control(model, call, how->action == DO_IOCTL);
	else if (how->action == DO_CHDIR)
		process_set(model, process, AT_FDCWD,
			    (struct descriptor){ call->file, model->now });
	else if (how->action == DO_EXEC)
		descriptors_exec(&process->descriptors, model->now);
}

static const enum file_use uses[DO_EXIT + 1] = {
	[DO_READ] = USE_READ, [DO_WRITE] = USE_WRITE, [DO_COPY] = USE_COPY,
	[DO_SYNC] = USE_SYNC, [DO_OPEN] = USE_OPEN,   [DO_PAIR] = USE_OPEN,
};

void files_exit(struct model *model, struct call *call)
{
	const struct file_call *how = call->syscall->on_files;

	if (how->action == DO_FORK)
		parent_returns(model, call);
	else if (how->action >= DO_OPEN && call->result >= 0)
		succeed(model, call);
	call->use = uses[how->action];
	if (!call->file)
		return;
	if (unlikely(call->result == -EBADF) && how->fd != NO && !call->file->used &&
	    file_is_unsolved(call->file)) {
		/* It was no mystery, but closed. */
		set_descriptor(model, call->actor, call->actor->arguments[how->fd], NULL, false);
		call->file = file_called(model, "[a closed descriptor]");
	} else {
		call->file->used = true;
	}
}

void files_exit_alone(struct model *model, const struct call *call)
{
	enum action action = call->syscall->on_files->action;

	if (call->result || !process_of(model, call->actor))
		return;
	system_reach(model, &model->system, model->now);
	if (action == DO_EXEC)
		descriptors_exec(&call->actor->process->descriptors, model->now);
	else if (action == DO_FORK)
		child_returns(model, call->actor);
}
