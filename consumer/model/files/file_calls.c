// SPDX-License-Identifier: MIT
/* What syscalls do to descriptors and files. */
#include <fcntl.h>
#include <linux/close_range.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "consumer/model/files/files.h"
#include "consumer/model/parts.h"

#define LISTING_LAG_NS (2 * NS_PER_SECOND)

enum action {
	DO_OTHER,
	DO_READ,
	DO_WRITE,
	DO_COPY, /* `more` is the descriptor written to */
	DO_SYNC,
	DO_OPEN, /* for this and the next two, `more` has the flags */
	DO_CREATE,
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
	{ " fsync fdatasync sync_file_range syncfs ", DO_SYNC, 0, NO },
	{ " open ", DO_OPEN, NO, 0, 1 },
	{ " creat ", DO_OPEN, NO, 0, NO },
	{ " openat ", DO_OPEN, 0, 1, 2 },
	{ " openat2 ", DO_OPEN, 0, 1, ALWAYS },
	{ " socket ", DO_CREATE, NO, NO, 1, "[socket]" },
	{ " accept ", DO_CREATE, NO, NO, NO, "[socket]" },
	{ " accept4 ", DO_CREATE, NO, NO, 3, "[socket]" },
	{ " eventfd eventfd2 ", DO_CREATE, NO, NO, ALWAYS, "[eventfd]" },
	{ " epoll_create epoll_create1 ", DO_CREATE, NO, NO, ALWAYS, "[eventpoll]" },
	{ " timerfd_create ", DO_CREATE, NO, NO, 1, "[timerfd]" },
	{ " signalfd signalfd4 ", DO_CREATE, NO, NO, ALWAYS, "[signalfd]" },
	{ " inotify_init inotify_init1 ", DO_CREATE, NO, NO, ALWAYS, "[inotify]" },
	{ " memfd_create memfd_secret ", DO_CREATE, NO, NO, ALWAYS, "[memfd]" },
	{ " fanotify_init fsmount fsopen fspick io_uring_setup mq_open open_by_handle_at open_tree"
	  " perf_event_open pidfd_getfd pidfd_open userfaultfd ", DO_CREATE, NO, NO, ALWAYS, "[other]" },
	{ " pipe ", DO_PAIR, NO, NO, NO, "[pipe]" },
	{ " pipe2 ", DO_PAIR, NO, NO, 1, "[pipe]" },
	{ " socketpair ", DO_PAIR, NO, NO, 1, "[socket]" },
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
	  " getdents getdents64 lseek newfstat readahead ", DO_OTHER, 0, NO },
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

static void set_descriptor(struct model *model, const struct event *event, u64 fd,
			   struct file *file, bool closes_on_exec)
{
	struct descriptor *descriptor = process_descriptor(model, process_of(model, event->actor),
							   fd);

	if (descriptor)
		*descriptor = (struct descriptor){ file, event->time, closes_on_exec };
}

static struct file *named_file(struct model *model, const struct event *event,
			       const struct file_call *how)
{
	const struct schema_class *class = event->item->type->class;
	s32 fd = how->fd == NO ? AT_FDCWD : (s32)event->actor->arguments[how->fd];
	struct field_value path;

	if (how->path == NO)
		return how->fd == NO ? NULL : process_file(model, event->actor, fd);
	if (how->path >= class->field_count || class->fields[how->path].type != SCHEMA_STRING)
		return NULL;
	path = field_get(event->item, how->path);
	if (!path.data)
		return path.number ? file_get(model, "[a path that could not be read]") :
				     process_file(model, event->actor, fd);
	return file_below(model,
			  path.length && *path.data == '/' ? NULL :
							     process_file(model, event->actor, fd),
			  (const char *)path.data, path.length);
}

void files_enter(struct model *model, const struct event *event)
{
	struct call *call = &event->actor->call;
	const struct file_call *how = call->syscall->on_files;
	struct files *files = model->files;

	system_apply_listings(model, event->time);
	call->file = named_file(model, event, how);
	/* Another thread can be given the number before this call returns. */
	if (how->action == DO_CLOSE)
		set_descriptor(model, event, (u32)call->actor->arguments[0], NULL, false);
	else if (how->action == DO_EXIT && process_of(model, event->actor))
		process_forget(event->actor->process);
	else if (how->action == DO_FORK && !model->has.forks && files->forking_count < FORKS_MAX)
		files->forking[files->forking_count++] = event->actor;
}

static bool closes_on_exec(const struct call *call)
{
	s8 flags = call->syscall->on_files->more;

	return flags == ALWAYS || (flags != NO && call->actor->arguments[flags] & O_CLOEXEC);
}

/* Their numbers are returned in memory, but are always the two lowest that are free. */
static void open_pair(struct model *model, const struct event *event, struct file *file)
{
	struct process *process = process_of(model, event->actor);

	for (size_t fd = 0, left = 2; process && process->complete && model->has.all_calls && left;
	     fd++) {
		if (fd < process->count && process->descriptors[fd].file)
			continue;
		set_descriptor(model, event, fd, file, closes_on_exec(&event->actor->call));
		left--;
	}
}

static void close_range_of(struct process *process, const u64 *arguments, u64 time)
{
	for (u64 fd = (u32)arguments[0]; fd < process->count && fd <= (u32)arguments[1]; fd++) {
		if (arguments[2] & CLOSE_RANGE_CLOEXEC)
			process->descriptors[fd].closes_on_exec = true;
		else
			process->descriptors[fd] = (struct descriptor){ .changed = time };
	}
}

static void control(struct model *model, const struct event *event, s64 result, bool is_ioctl)
{
	const struct call *call = &event->actor->call;
	u32 fd = call->actor->arguments[0], command = call->actor->arguments[1];

	if (is_ioctl && (command == FIOCLEX || command == FIONCLEX))
		set_descriptor(model, event, fd, call->file, command == FIOCLEX);
	else if (!is_ioctl && (command == F_DUPFD || command == F_DUPFD_CLOEXEC))
		set_descriptor(model, event, result, call->file, command == F_DUPFD_CLOEXEC);
	else if (!is_ioctl && command == F_SETFD)
		set_descriptor(model, event, fd, call->file,
			       call->actor->arguments[2] & FD_CLOEXEC);
}

static bool stop_forking(struct files *files, const struct actor *actor)
{
	for (size_t i = 0; i < files->forking_count; i++) {
		if (files->forking[i] == actor) {
			files->forking[i] = files->forking[--files->forking_count];
			return true;
		}
	}
	return false;
}

/* Without sched_process_fork, whichever of parent and child returns first passes them on. */
static void fork_returns(struct model *model, const struct event *event, s64 result)
{
	const struct call *call = &event->actor->call;
	bool is_thread = !strcmp(call->syscall->name, "clone") &&
			 call->actor->arguments[0] & CLONE_THREAD;
	struct process *child;

	if (!stop_forking(model->files, event->actor) || result <= 0 || is_thread)
		return;
	child = process_get(model, (s32)result);
	if (child && child->born < call->when.start)
		process_inherit(model, event->actor, (s32)result, event->time);
}

void files_exit_alone(struct model *model, const struct event *event, const struct syscall *syscall,
		      s64 result)
{
	struct files *files = model->files;
	struct actor *actor = event->actor, *parent = NULL;
	struct process *process = process_of(model, actor);

	if (result || !process)
		return;
	if (syscall->on_files->action == DO_EXEC)
		process_exec(model, event);
	if (syscall->on_files->action != DO_FORK || actor->task.tid != actor->task.pid ||
	    process->born >= actor->task.start_ns)
		return;
	/* If several processes are forking, the parent's return will tell. */
	for (size_t i = 0; i < files->forking_count; i++) {
		if (files->forking[i]->call.when.start > actor->task.start_ns)
			continue;
		if (parent && parent->task.pid != files->forking[i]->task.pid)
			return;
		parent = files->forking[i];
	}
	if (parent) {
		stop_forking(files, parent);
		process_inherit(model, parent, actor->task.pid, event->time);
	} else {
		process_forget(process);
	}
}

static void succeed(struct model *model, const struct event *event, s64 result)
{
	struct call *call = &event->actor->call;
	const struct file_call *how = call->syscall->on_files;
	struct process *process = process_of(model, event->actor);

	if (how->creates)
		call->file = file_get(model, how->creates);
	if (!process)
		return;
	if (how->action == DO_OPEN || how->action == DO_CREATE || how->action == DO_DUP)
		set_descriptor(model, event, result, call->file, closes_on_exec(call));
	else if (how->action == DO_PAIR)
		open_pair(model, event, call->file);
	else if (how->action == DO_CLOSE_RANGE)
		close_range_of(process, call->actor->arguments, event->time);
	else if (how->action == DO_FCNTL || how->action == DO_IOCTL)
		control(model, event, result, how->action == DO_IOCTL);
	else if (how->action == DO_CHDIR)
		process->folder = (struct descriptor){ call->file, event->time };
	else if (how->action == DO_EXEC)
		process_exec(model, event);
}

static const enum file_use uses[] = {
	[DO_READ] = USE_READ, [DO_WRITE] = USE_WRITE, [DO_COPY] = USE_COPY, [DO_SYNC] = USE_SYNC,
	[DO_OPEN] = USE_OPEN, [DO_CREATE] = USE_OPEN, [DO_PAIR] = USE_OPEN, [DO_EXIT] = USE_OTHER,
};

void files_exit(struct model *model, const struct event *event, s64 result)
{
	struct call *call = &event->actor->call;
	const struct file_call *how = call->syscall->on_files;

	if (how->action == DO_FORK)
		fork_returns(model, event, result);
	else if (result >= 0 && how->action >= DO_OPEN)
		succeed(model, event, result);
	if (result == -EBADF && call->file && !call->file->path && !call->file->used) {
		/* It was no mystery, but closed. */
		set_descriptor(model, event, (u32)call->actor->arguments[0], NULL, false);
		call->file = file_get(model, "[a closed descriptor]");
	}
	if (call->file)
		call->file->used = true;
	call->use = uses[how->action];
	if (how->action == DO_COPY)
		call->copied_to = process_file(model, event->actor,
					       (s32)event->actor->arguments[how->more]);
}

/* The last listing is taken just after the last event. */
void files_finish(struct model *model)
{
	if (model->files && model->has.call_entries)
		system_apply_listings(
			model,
			model->end + (model->selector.selection->has_until ? 0 : LISTING_LAG_NS));
}
