// SPDX-License-Identifier: MIT
#include "consumer/format/kernel/syscalls/syscall_meanings.h"

#include "consumer/base/text/words.h"
#include "consumer/format/schema/syscall_fields.h"

/* In place of a table */
#define DESCRIPTOR "descriptor"
#define OFFSET "offset"
#define MODE "mode"

/* Arguments go by their places, which are the ABI. Kernels rename them. */
static const struct {
	const char *table;
	u8 argument;
	const char *calls;
} meanings[] = {
	{ DESCRIPTOR, 0,
	  " _llseek fadvise64 fadvise64_64 fallocate fcntl64 fstat64 fstatfs64 ftruncate64 pread64"
	  " pwrite64 readahead sendfile64 sync_file_range " },
	{ DESCRIPTOR, 1, " sendfile64 " },
	{ DESCRIPTOR, 4, " mmap2 " },
	{ OFFSET, 3, " preadv preadv2 pwritev pwritev2 " },
	{ MODE, 0, " umask " },
	{ "folder_fd", 0, " execveat fstatat64 open_by_handle_at utimensat_time64 " },
	{ "open_flags", 1, " mq_open open " },
	{ "open_flags", 2, " open_by_handle_at openat " },
	{ "descriptor_flags", 1, " pipe2 " },
	{ "descriptor_flags", 2, " dup3 " },
	{ "at_flags", 3, " fchmodat2 fstatat64 newfstatat utimensat utimensat_time64 " },
	{ "at_flags", 4, " execveat fchownat linkat name_to_handle_at " },
	{ "unlink_flags", 2, " unlinkat " },
	{ "access_mode", 1, " access " },
	{ "access_mode", 2, " faccessat faccessat2 " },
	{ "access_flags", 3, " faccessat2 " },
	{ "statx_flags", 2, " statx " },
	{ "statx_mask", 3, " statx " },
	{ "fcntl_command", 1, " fcntl fcntl64 " },
	{ "flock_operation", 1, " flock " },
	{ "ioctl_request", 1, " ioctl " },
	{ "whence", 2, " lseek " },
	{ "whence", 4, " _llseek " },
	{ "rename_flags", 4, " renameat2 " },
	{ "rw_flags", 5, " preadv2 pwritev2 " },
	{ "splice_flags", 3, " tee vmsplice " },
	{ "splice_flags", 5, " splice " },
	{ "fallocate_mode", 1, " fallocate " },
	{ "close_range_flags", 2, " close_range " },
	{ "xattr_flags", 4, " fsetxattr lsetxattr setxattr " },
	{ "mount_flags", 3, " mount " },
	{ "umount_flags", 1, " umount2 " },
	{ "protection", 2, " mmap mmap2 mprotect pkey_mprotect " },
	{ "map_flags", 3, " mmap mmap2 " },
	{ "remap_flags", 3, " mremap " },
	{ "msync_flags", 2, " msync " },
	{ "mlockall_flags", 0, " mlockall " },
	{ "memory_advice", 2, " madvise " },
	{ "memory_advice", 3, " process_madvise " },
	{ "memfd_flags", 1, " memfd_create " },
	{ "signal_number", 0, " rt_sigaction sigaction signal " },
	{ "signal_number", 1, " kill pidfd_send_signal rt_sigqueueinfo tkill " },
	{ "signal_number", 2, " rt_tgsigqueueinfo tgkill " },
	{ "mask_change", 0, " rt_sigprocmask sigprocmask " },
	{ "clone_flags", 0, " clone " },
	{ "clone3_flags", 0, " unshare " },
	{ "clone3_flags", 1, " setns " },
	{ "policy", 0, " sched_get_priority_max sched_get_priority_min " },
	{ "policy", 1, " sched_setscheduler " },
	{ "wait_options", 2, " wait4 waitpid " },
	{ "wait_options", 3, " waitid " },
	{ "wait_which", 0, " waitid " },
	{ "resource", 0, " getrlimit setrlimit ugetrlimit " },
	{ "resource", 1, " prlimit64 " },
	{ "usage_of", 0, " getrusage " },
	{ "priority_of", 0, " getpriority setpriority " },
	{ "futex_operation", 1, " futex futex_time64 " },
	{ "clock", 0,
	  " clock_adjtime clock_getres clock_getres_time64 clock_gettime clock_gettime64"
	  " clock_nanosleep clock_nanosleep_time64 clock_settime clock_settime64 timer_create"
	  " timerfd_create " },
	{ "timer_flags", 1,
	  " clock_nanosleep clock_nanosleep_time64 timer_settime timer_settime64 " },
	{ "interval_timer", 0, " getitimer setitimer " },
	{ "timerfd_flags", 1, " timerfd_create " },
	{ "timerfd_set_flags", 1, " timerfd_settime timerfd_settime64 " },
	{ "signalfd_flags", 3, " signalfd4 " },
	{ "eventfd_flags", 1, " eventfd2 " },
	{ "epoll_flags", 0, " epoll_create1 " },
	{ "epoll_operation", 1, " epoll_ctl " },
	{ "inotify_flags", 0, " inotify_init1 " },
	{ "inotify_events", 2, " inotify_add_watch " },
	{ "random_flags", 2, " getrandom " },
	{ "prctl_option", 0, " prctl " },
	{ "arch_prctl_option", 0, " arch_prctl " },
	{ "seccomp_operation", 0, " seccomp " },
	{ "socketcall_call", 0, " socketcall " },
	{ "family", 0, " socket socketpair " },
	{ "socket_type", 1, " socket socketpair " },
	{ "accept_flags", 3, " accept4 " },
	{ "message_flags", 2, " recvmsg sendmsg " },
	{ "message_flags", 3, " recv recvfrom recvmmsg recvmmsg_time64 send sendmmsg sendto " },
	{ "shutdown_how", 1, " shutdown " },
	{ "socket_level", 1, " getsockopt setsockopt " },
};

/* A 32-bit caller passes these in other places, after an offset that takes two. */
static const struct {
	const char *call;
	const char *name;
	const char *table;
} named_meanings[] = {
	{ "fadvise64", "advice", "file_advice" },
	{ "sync_file_range", "flags", "sync_range_flags" },
};

static const struct {
	const char *calls;
	const char *tables[8];
} dependents[] = {
	{ " fcntl fcntl64 ", { "F_SETFD", "F_ADD_SEALS", "open_flags" } },
	{ " prctl ", { "capability" } },
	{ " socket socketpair ", { "AF_INET", "AF_NETLINK" } },
	{ " getsockopt setsockopt ", { "SOL_SOCKET", "SOL_TCP", "SOL_IP", "SOL_IPV6" } },
	/* A trace with signals has this call, and the kernel's events of them have no names. */
	{ " rt_sigreturn ",
	  { "signal_code", "SIGCHLD", "SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGTRAP" } },
};

static const char *find_meaning(const struct schema_field *field, const char *call, u32 argument)
{
	for (size_t i = 0; i < ARRAY_SIZE(meanings); i++)
		if (meanings[i].argument == argument && name_is_among(call, meanings[i].calls))
			return meanings[i].table;
	for (size_t i = 0; i < ARRAY_SIZE(named_meanings); i++)
		if (!strcmp(call, named_meanings[i].call) &&
		    !strcmp(field->name, named_meanings[i].name))
			return named_meanings[i].table;
	if (name_is_among(field->name, " dfd olddfd newdfd from_dfd to_dfd "))
		return "folder_fd";
	return syscall_field_is_descriptor(field) ? DESCRIPTOR : NULL;
}

void syscall_field_mean(struct schema_field *field, const char *call, u32 argument,
			bool is_register)
{
	const char *meaning = find_meaning(field, call, argument);

	if (!meaning)
		return;
	if (!strcmp(meaning, OFFSET)) {
		field->is_signed = true;
		field->display = SCHEMA_DECIMAL;
		return;
	}
	if (is_register)
		field->size = sizeof(u32);
	/* The kernel looks only at the low half of a descriptor, whatever type it declares. */
	if (!strcmp(meaning, DESCRIPTOR) || !strcmp(meaning, "folder_fd")) {
		field->size = sizeof(s32);
		field->is_signed = true;
		field->display = SCHEMA_DECIMAL;
	}
	if (!strcmp(meaning, MODE))
		field->display = SCHEMA_OCTAL;
	syscall_field_name_values(field, meaning);
}

int syscall_add_dependent_tables(struct schema *schema, const char *call)
{
	for (size_t i = 0; i < ARRAY_SIZE(dependents); i++) {
		if (!name_is_among(call, dependents[i].calls))
			continue;
		for (const char *const *name = dependents[i].tables; *name; name++) {
			const struct schema_table *table = syscall_table(*name), *own;
			int ret = table ? schema_add_table(schema, table, &own) : 0;

			if (ret)
				return ret;
		}
	}
	return 0;
}
