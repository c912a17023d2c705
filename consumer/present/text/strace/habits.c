// SPDX-License-Identifier: MIT
#include "consumer/present/text/strace/habits.h"

#include <linux/futex.h>

#include "consumer/format/schema/syscall_fields.h"

#define AT(argument) (1U << (argument))
#define FUTEX_OP_LOCK_PI2 13
#define BITS " arg arg0 arg1 arg2 arg3 arg4 arg5 clone_flags cmd flag flags mask prot "

static const struct schema_table no_names;

static const char *name_of(const struct arguments *arguments, u32 index)
{
	return table_name_of(arguments->fields[index].table, arguments->values[index]) ?: "";
}

/* Also true if the trace has no names to tell by. */
static bool has_flag(const struct arguments *arguments, u32 index, const char *names)
{
	const struct schema_table *table = arguments->fields[index].table;

	for (u32 i = 0; table && i < table->count; i++) {
		const struct schema_symbol *symbol = &table->symbols[i];

		if ((arguments->values[index] & symbol->mask) == symbol->value &&
		    name_is_among(symbol->name, names))
			return true;
	}
	return !table || !table->count;
}

static void keep_only(struct arguments *arguments, unsigned int kept)
{
	for (u32 i = 0; i < RUBATO_SYSCALL_ARGUMENTS; i++)
		if (!(kept & AT(i)))
			arguments->fields[i].name = NULL;
}

static void show_as_int(struct arguments *arguments, u32 index)
{
	arguments->fields[index].display = SCHEMA_DECIMAL;
	arguments->fields[index].table = NULL;
	arguments->fields[index].is_signed = true;
	arguments->values[index] = (s32)arguments->values[index];
}

static void show_by(struct arguments *arguments, u32 index, const char *name)
{
	const struct schema_table *table = schema_table_by_name(arguments->schema, name);

	if (!table || !table->count)
		return;
	arguments->fields[index].table = table;
	arguments->fields[index].display = table->symbols->mask ? SCHEMA_FLAGS : SCHEMA_ENUM;
	arguments->values[index] = (u32)arguments->values[index];
}

static void vary_open(struct arguments *arguments)
{
	if (!has_flag(arguments, 1, " O_CREAT O_TMPFILE "))
		arguments->fields[2].name = NULL;
}

static void vary_openat(struct arguments *arguments)
{
	if (!has_flag(arguments, 2, " O_CREAT O_TMPFILE "))
		arguments->fields[3].name = NULL;
}

static void vary_mremap(struct arguments *arguments)
{
	if (!has_flag(arguments, 3, " MREMAP_FIXED "))
		arguments->fields[4].name = NULL;
}

static void vary_futex(struct arguments *arguments)
{
	enum {
		VALUE = AT(2),
		TIMEOUT = AT(3),
		OTHER = AT(4),
		THIRD = AT(5),
		COUNT = AT(6)
	};
	static const u8 used[] = {
		[FUTEX_WAIT] = VALUE | TIMEOUT,
		[FUTEX_WAKE] = VALUE,
		[FUTEX_FD] = VALUE,
		[FUTEX_REQUEUE] = VALUE | COUNT | OTHER,
		[FUTEX_CMP_REQUEUE] = VALUE | COUNT | OTHER | THIRD,
		[FUTEX_WAKE_OP] = VALUE | COUNT | OTHER | THIRD,
		[FUTEX_LOCK_PI] = TIMEOUT,
		[FUTEX_WAIT_BITSET] = VALUE | TIMEOUT | THIRD,
		[FUTEX_WAKE_BITSET] = VALUE | THIRD,
		[FUTEX_WAIT_REQUEUE_PI] = VALUE | TIMEOUT | OTHER,
		[FUTEX_CMP_REQUEUE_PI] = VALUE | COUNT | OTHER | THIRD,
		[FUTEX_OP_LOCK_PI2] = TIMEOUT,
	};
	static const struct schema_symbol any = { "FUTEX_BITSET_MATCH_ANY", FUTEX_BITSET_MATCH_ANY,
						  FUTEX_BITSET_MATCH_ANY };
	static const struct schema_table bitsets = { "bitset", &any, 1 };
	u32 operation = arguments->values[1] & FUTEX_CMD_MASK;

	if (operation >= ARRAY_SIZE(used))
		return;
	keep_only(arguments,
		  AT(0) | AT(1) | used[operation] | (used[operation] & COUNT ? TIMEOUT : 0));
	arguments->fields[2].display = SCHEMA_DECIMAL;
	arguments->fields[2].table = NULL;
	if (used[operation] & COUNT)
		show_as_int(arguments, 3);
	if (operation == FUTEX_WAIT_BITSET || operation == FUTEX_WAKE_BITSET) {
		arguments->fields[5].display = SCHEMA_FLAGS;
		arguments->fields[5].table = &bitsets;
	}
}

static void vary_fcntl(struct arguments *arguments)
{
	const char *command = name_of(arguments, 1);

	if (name_is_among(command, " F_GETFD F_GETFL F_GETOWN F_GETSIG F_GETLEASE F_GETPIPE_SZ"
				   " F_GET_SEALS "))
		arguments->fields[2].name = NULL;
	else if (name_is_among(command, " F_DUPFD F_DUPFD_CLOEXEC F_SETOWN F_SETPIPE_SZ "))
		show_as_int(arguments, 2);
	else
		show_by(arguments, 2, strcmp(command, "F_SETFL") ? command : "open_flags");

	if (name_is_among(command, " F_DUPFD F_DUPFD_CLOEXEC ")) {
		arguments->result = RESULT_DESCRIPTOR;
	} else if (name_is_among(command, " F_GETFD F_GETFL ")) {
		arguments->result = RESULT_FLAGS;
		arguments->result_flags = schema_table_by_name(
			arguments->schema, strcmp(command, "F_GETFL") ? "F_SETFD" : "open_flags");
	}
}

static void vary_prctl(struct arguments *arguments)
{
	if (!name_is_among(name_of(arguments, 0), " PR_CAPBSET_DROP PR_CAPBSET_READ "))
		return;
	keep_only(arguments, AT(0) | AT(1));
	show_by(arguments, 1, "capability");
}

static void vary_socket(struct arguments *arguments)
{
	const char *family = name_of(arguments, 0);

	show_by(arguments, 2, strcmp(family, "AF_INET6") ? family : "AF_INET");
}

static void vary_option(struct arguments *arguments)
{
	show_by(arguments, 2, name_of(arguments, 1));
}

static const struct {
	const char *calls;
	void (*vary)(struct arguments *arguments);
} variations[] = {
	{ " open ", vary_open },
	{ " openat ", vary_openat },
	{ " mremap ", vary_mremap },
	{ " futex futex_time64 ", vary_futex },
	{ " fcntl fcntl64 ", vary_fcntl },
	{ " prctl ", vary_prctl },
	{ " socket socketpair ", vary_socket },
	{ " getsockopt setsockopt ", vary_option },
};

static const char openers[] =
	" accept accept4 creat dup dup2 dup3 epoll_create epoll_create1"
	" eventfd eventfd2 inotify_init inotify_init1 memfd_create open openat"
	" openat2 signalfd signalfd4 socket timerfd_create ";

static const char *const results[] = {
	[RESULT_ADDRESS] = " brk mmap mmap2 mremap shmat ",
	[RESULT_MODE] = " umask ",
	[RESULT_DESCRIPTOR] = openers,
	[RESULT_READY] = " _newselect poll ppoll ppoll_time64 pselect6 pselect6_time64 select ",
	[RESULT_NEVER] = " exit exit_group ",
};

/* How many of the six registers a call of 32-bit programs uses. */
static const char *const counts[] = {
	[0] = " getegid32 geteuid32 getgid32 getuid32 sigreturn ",
	[1] = " set_thread_area setgid32 setuid32 ",
	[2] = " clock_getres_time64 clock_gettime64 fstat64 lstat64 socketcall stat64 ugetrlimit ",
	[3] = " chown32 fchown32 fcntl64 fstatfs64 ftruncate64 statfs64 waitpid ",
	[4] = " clock_nanosleep_time64 fstatat64 rt_sigtimedwait_time64 utimensat_time64 ",
	[5] = " _llseek _newselect clone ppoll_time64 pread64 pwrite64 ",
};

static const char *strace_name(const char *call)
{
	if (name_is_among(call, " newfstat newlstat newstat newuname "))
		return call + strlen("new");
	if (!strcmp(call, "umount"))
		return "umount2";
	return strcmp(call, "sendfile64") ? call : "sendfile";
}

/* Returns the index of the list that has the name, or `none`. */
static size_t find_among(const char *name, const char *const *lists, size_t count, size_t none)
{
	for (size_t i = 0; i < count; i++)
		if (lists[i] && name_is_among(name, lists[i]))
			return i;
	return none;
}

/* Of the registers, the recorder gives a sign to descriptors alone. */
static bool is_descriptor(const struct schema_field *field, bool is_register)
{
	if (is_register)
		return field->is_signed && field->size == sizeof(s32);
	return syscall_field_is_descriptor(field);
}

void habit_find(const char *call, const struct schema_class *entry, struct habit *habit,
		struct arguments *arguments)
{
	bool registers = entry && entry->field_count && !strcmp(entry->fields->name, "arg0");
	u32 count = RUBATO_SYSCALL_ARGUMENTS;

	*habit = (struct habit){
		.name = strace_name(call),
		.in_microseconds = name_is_among(call, " _newselect select setitimer "),
		.has_message = name_is_among(call, " recvmsg sendmsg "),
		.is_exec = name_is_among(call, " execve execveat "),
		.is_fork = name_is_among(call, " clone clone3 fork vfork "),
	};
	for (size_t i = 0; i < ARRAY_SIZE(variations); i++)
		if (name_is_among(call, variations[i].calls))
			habit->vary = variations[i].vary;
	arguments->result = find_among(call, results, ARRAY_SIZE(results), RESULT_NUMBER);
	if (registers)
		count = find_among(call, counts, ARRAY_SIZE(counts), count);
	for (u32 i = 0; entry && i < count && i < entry->field_count; i++) {
		const struct schema_field *field = &entry->fields[i];

		if (field->pointer ||
		    (field->type != SCHEMA_INTEGER && field->type != SCHEMA_STRING))
			break;
		arguments->fields[i] = *field;
		arguments->is_descriptor[i] = is_descriptor(field, registers);
		arguments->count++;
		/* Flags with no names are in hex too, but their zero is no NULL. */
		if (field->display == SCHEMA_HEX && name_is_among(field->name, BITS)) {
			arguments->fields[i].display = SCHEMA_FLAGS;
			arguments->fields[i].table = &no_names;
		}
	}
}
