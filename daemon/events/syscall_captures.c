// SPDX-License-Identifier: MIT
/*
 * Only what tells the kernel how to act is followed. A buffer that a program reads or writes never
 * is, nor the environment. The layouts are the ABI of both word sizes, which no one header has.
 */
#include "daemon/events/syscall_captures.h"

#include <errno.h>
#include <linux/eventpoll.h>
#include <linux/fcntl.h>
#include <linux/futex.h>

#include "consumer/base/text/words.h"
#include "consumer/format/kernel/syscalls/syscall_meanings.h"

#define WORD 0 /* as a size: the caller's, stored as 64 bits */
#define BIT(number) (1ULL << (number))
#define FUTEX_OP_LOCK_PI2 13

struct member {
	const char *name;
	u8 bytes; /* before it, like the next */
	u8 words;
	u8 size;
	bool is_signed;
	enum schema_display display;
	const char *table;
};

/* What a pointer leads to. */
struct shape {
	enum rubato_capture_kind kind;
	u32 unit;
	bool needs_64_bits;
	struct member members[RUBATO_CAPTURE_MEMBERS_MAX];
	const char *names[2]; /* of its fields, unless those are its members */
};

/* clang-format off */
#define TIME(name, nanoseconds, first) \
	{ RUBATO_CAPTURE_TIME, nanoseconds, .names = { name }, \
	  .members = { { "", 0, first }, { "", 0, (first) + 1 } } }
/* A 32-bit caller leaves the upper half of the nanoseconds as it was. */
#define TIME_64(name, at) \
	{ RUBATO_CAPTURE_TIME, 1, .names = { name }, \
	  .members = { { "", at, 0, 8 }, { "", (at) + 8, 0, 4 } } }
#define SIGNALS(name, words) { name, 0, words, 8, false, SCHEMA_SIGNALS, "signal_set" }
#define ACTION(prefix) \
	{ RUBATO_CAPTURE_MEMBERS, .members = { \
		{ prefix "sa_handler", 0, 0, WORD, false, SCHEMA_HEX }, \
		SIGNALS(prefix "sa_mask", 3), \
		{ prefix "sa_flags", 0, 1, 4, .table = "action_flags" }, \
		{ prefix "sa_restorer", 0, 2, WORD, false, SCHEMA_HEX } } }
#define LIMITS(prefix) \
	{ RUBATO_CAPTURE_MEMBERS, .members = { { prefix "rlim_cur", 0, 0, 8, .table = "limit" }, \
					       { prefix "rlim_max", 8, 0, 8, .table = "limit" } } }
/* clang-format on */

static const struct shape timespec = TIME("timeout_ns", 1, 0);
static const struct shape timeval = TIME("timeout_ns", 1000, 0);
static const struct shape timespec_64 = TIME_64("timeout_ns", 0);
static const struct shape interval = TIME("it_interval_ns", 1, 0);
static const struct shape expiry = TIME("it_value_ns", 1, 2);
static const struct shape interval_us = TIME("it_interval_ns", 1000, 0);
static const struct shape expiry_us = TIME("it_value_ns", 1000, 2);
static const struct shape interval_64 = TIME_64("it_interval_ns", 0);
static const struct shape expiry_64 = TIME_64("it_value_ns", 16);
static const struct shape action = ACTION("");
static const struct shape old_action = ACTION("old_");
static const struct shape limits = LIMITS("");
static const struct shape old_limits = LIMITS("old_");
static const struct shape command_line = { RUBATO_CAPTURE_WORDS, .names = { "args" } };
static const struct shape address = { RUBATO_CAPTURE_ADDRESS, .names = { "address" } };
static const struct shape sized_address = { RUBATO_CAPTURE_SIZED_ADDRESS, .names = { "address" } };
static const struct shape ends = { RUBATO_CAPTURE_ENDS, .names = { "local", "remote" } };
static const struct shape message = { RUBATO_CAPTURE_MESSAGE_ADDRESS, .names = { "address" },
				      .members = { { "" }, { "", 0, 1, 4 } } };
static const struct shape signals = { RUBATO_CAPTURE_MEMBERS,
				      .members = { SIGNALS("signals", 0) } };
static const struct shape old_signals = { RUBATO_CAPTURE_MEMBERS,
					  .members = { SIGNALS("old_signals", 0) } };
static const struct shape status = { RUBATO_CAPTURE_MEMBERS,
				     .members = { { "status", 0, 0, 4, false, SCHEMA_HEX } } };
static const struct shape option = { RUBATO_CAPTURE_MEMBERS,
				     .members = { { "value", 0, 0, 4, true } } };
static const struct shape pair = {
	RUBATO_CAPTURE_MEMBERS,
	.members = { { "first_fd", 0, 0, 4, true }, { "second_fd", 4, 0, 4, true } },
};
static const struct shape interest = {
	RUBATO_CAPTURE_MEMBERS,
	.members = { { "events", 0, 0, 4, .table = "epoll_events" } },
};
static const struct shape polled = {
	RUBATO_CAPTURE_ARRAY,
	8,
	.members = { { "fds", 0, 0, 4, true }, { "events", 4, 0, 2, .table = "poll_events" } },
};
static const struct shape cloning = {
	RUBATO_CAPTURE_MEMBERS,
	.members = { { "flags", 0, 0, 8, .table = "clone3_flags" },
		     { "exit_signal", 32, 0, 8, .table = "signal_number" },
		     { "stack", 40, 0, 8, false, SCHEMA_HEX },
		     { "stack_size", 48, 0, 8, false, SCHEMA_HEX } },
};
static const struct shape opening = {
	RUBATO_CAPTURE_MEMBERS,
	.members = { { "flags", 0, 0, 8, .table = "open_flags" },
		     { "mode", 8, 0, 8, false, SCHEMA_OCTAL },
		     { "resolve", 16, 0, 8, .table = "resolve_flags" } },
};
static const struct shape lock = {
	RUBATO_CAPTURE_MEMBERS,
	.needs_64_bits = true,
	.members = { { "l_type", 0, 0, 2, .table = "lock_type" },
		     { "l_whence", 2, 0, 2, .table = "whence" },
		     { "l_start", 8, 0, 8, true },
		     { "l_len", 16, 0, 8, true } },
};

/* When an argument is such a pointer. At other times it may point to anything. */
struct choice {
	u8 argument;
	u32 mask;
	u64 values;
};

static const struct choice futex_waits = { 1, (u32)FUTEX_CMD_MASK,
					   BIT(FUTEX_WAIT) | BIT(FUTEX_LOCK_PI) |
						   BIT(FUTEX_WAIT_BITSET) |
						   BIT(FUTEX_WAIT_REQUEUE_PI) |
						   BIT(FUTEX_OP_LOCK_PI2) };
static const struct choice epoll_sets = { 1, ~0U, BIT(EPOLL_CTL_ADD) | BIT(EPOLL_CTL_MOD) };
static const struct choice fcntl_locks = {
	1, ~0U, BIT(F_SETLK) | BIT(F_SETLKW) | BIT(F_OFD_SETLK) | BIT(F_OFD_SETLKW)
};
/* A longer option may be a key. */
static const struct choice option_is_int = { 4, ~0U, BIT(sizeof(int)) };

#define NONE RUBATO_CAPTURE_UNUSED

struct row {
	const char *calls;
	const struct shape *shape;
	u8 argument;
	u8 length;
	const struct choice *choice;
	s32 least_result;
};

static const struct row entries[] = {
	{ " execve ", &command_line, 1, NONE },
	{ " execveat ", &command_line, 2, NONE },
	{ " bind connect ", &address, 1, 2 },
	{ " sendto ", &address, 4, 5 },
	{ " sendmsg ", &message, 1, NONE },
	{ " setsockopt ", &option, 3, NONE, &option_is_int },
	{ " poll ppoll ppoll_time64 ", &polled, 0, 1 },
	{ " epoll_ctl ", &interest, 3, NONE, &epoll_sets },
	{ " nanosleep ", &timespec, 0, NONE },
	{ " clock_nanosleep ppoll rt_sigtimedwait ", &timespec, 2, NONE },
	{ " clock_nanosleep_time64 ppoll_time64 rt_sigtimedwait_time64 ", &timespec_64, 2, NONE },
	{ " futex ", &timespec, 3, NONE, &futex_waits },
	{ " futex_time64 ", &timespec_64, 3, NONE, &futex_waits },
	{ " semtimedop ", &timespec, 3, NONE },
	{ " epoll_pwait2 futex_waitv semtimedop_time64 ", &timespec_64, 3, NONE },
	{ " io_getevents io_pgetevents mq_timedreceive mq_timedsend pselect6 recvmmsg ", &timespec,
	  4, NONE },
	{ " futex_wait io_pgetevents_time64 mq_timedreceive_time64 mq_timedsend_time64"
	  " pselect6_time64 recvmmsg_time64 ",
	  &timespec_64, 4, NONE },
	{ " _newselect select ", &timeval, 4, NONE },
	{ " setitimer ", &interval_us, 1, NONE },
	{ " setitimer ", &expiry_us, 1, NONE },
	{ " timer_settime timerfd_settime ", &interval, 2, NONE },
	{ " timer_settime timerfd_settime ", &expiry, 2, NONE },
	{ " timer_settime64 timerfd_settime64 ", &interval_64, 2, NONE },
	{ " timer_settime64 timerfd_settime64 ", &expiry_64, 2, NONE },
	{ " rt_sigaction ", &action, 1, NONE },
	{ " rt_sigprocmask ", &signals, 1, 3 },
	{ " rt_sigsuspend ", &signals, 0, 1 },
	{ " rt_sigtimedwait rt_sigtimedwait_time64 ", &signals, 0, 3 },
	{ " signalfd signalfd4 ", &signals, 1, 2 },
	{ " prlimit64 ", &limits, 2, NONE },
	{ " clone3 ", &cloning, 0, 1 },
	{ " openat2 ", &opening, 2, 3 },
	{ " fcntl ", &lock, 2, NONE, &fcntl_locks },
};

static const struct row exits[] = {
	{ " accept accept4 getpeername getsockname ", &sized_address, 1, 2 },
	{ " recvfrom ", &sized_address, 4, 5 },
	{ " recvmsg ", &message, 1, NONE },
	{ " accept accept4 ", &ends, RUBATO_CAPTURE_RESULT, NONE },
	{ " connect ", &ends, 0, NONE, .least_result = -EINPROGRESS },
	{ " pipe pipe2 ", &pair, 0, NONE },
	{ " socketpair ", &pair, 3, NONE },
	{ " wait4 waitpid ", &status, 1, NONE, .least_result = 1 },
	{ " rt_sigaction ", &old_action, 2, NONE },
	{ " rt_sigprocmask ", &old_signals, 2, 3 },
	{ " prlimit64 ", &old_limits, 3, NONE },
};

static bool is_known(const struct shape *shape, size_t word)
{
	/* Where there is no restorer, the mask lies elsewhere. */
#if !defined(__x86_64__) && !defined(__i386__) && !defined(__aarch64__) && !defined(__arm__)
	if (shape == &action || shape == &old_action)
		return false;
#endif
	return !shape->needs_64_bits || word == sizeof(u64);
}

static struct rubato_capture describe(const struct row *row, size_t word)
{
	const struct shape *shape = row->shape;
	struct rubato_capture capture = {
		.kind = shape->kind,
		.argument = row->argument,
		.length = row->length,
		.selector = NONE,
		.unit = shape->kind == RUBATO_CAPTURE_WORDS ? word : shape->unit,
		.least_result = row->least_result,
	};

	if (row->choice) {
		capture.selector = row->choice->argument;
		capture.selector_mask = row->choice->mask;
		capture.selected = row->choice->values;
	}
	for (u32 i = 0; i < RUBATO_CAPTURE_MEMBERS_MAX && shape->members[i].name; i++) {
		const struct member *member = &shape->members[i];

		capture.members[i].offset = member->bytes + member->words * word;
		capture.members[i].size = member->size == WORD ? word : member->size;
		capture.members[i].stored_size = member->size == WORD ? sizeof(u64) : member->size;
	}
	return capture;
}

static struct schema_field whole_field(const struct shape *shape, const char *name)
{
	if (shape->kind == RUBATO_CAPTURE_WORDS)
		return (struct schema_field){ name, SCHEMA_STRING };
	if (shape->kind == RUBATO_CAPTURE_TIME)
		return (struct schema_field){ name, .size = sizeof(s64), .is_signed = true };
	return (struct schema_field){ name, SCHEMA_SEQUENCE, SCHEMA_SOCKADDR, .size = 1 };
}

static struct schema_field member_field(const struct shape *shape, const struct member *member)
{
	struct schema_field field = {
		.name = member->name,
		.type = shape->kind == RUBATO_CAPTURE_ARRAY ? SCHEMA_SEQUENCE : SCHEMA_INTEGER,
		.display = member->display,
		.size = member->size == WORD ? sizeof(u64) : member->size,
		.is_signed = member->is_signed,
	};

	if (member->table)
		syscall_field_name_values(&field, member->table);
	return field;
}

static u32 list_fields(const struct row *row, struct schema_field *fields)
{
	const struct shape *shape = row->shape;
	u32 count = 0;

	for (; count < ARRAY_SIZE(shape->names) && shape->names[count]; count++)
		fields[count] = whole_field(shape, shape->names[count]);
	for (; !*shape->names && count < RUBATO_CAPTURE_MEMBERS_MAX && shape->members[count].name;
	     count++)
		fields[count] = member_field(shape, &shape->members[count]);
	for (u32 i = 0; i < count && shape->kind != RUBATO_CAPTURE_ENDS; i++)
		fields[i].pointer = 1 + row->argument;
	return count;
}

void syscall_captures_init(struct syscall_captures *captures, const char *call, bool at_exit,
			   size_t word)
{
	const struct row *row = at_exit ? exits : entries;
	const struct row *end = row + (at_exit ? ARRAY_SIZE(exits) : ARRAY_SIZE(entries));

	*captures = (struct syscall_captures){ 0 };
	for (; row < end && captures->count < RUBATO_CAPTURES; row++) {
		u32 index = captures->count;

		if (!name_is_among(call, row->calls) || !is_known(row->shape, word))
			continue;
		captures->items[index] = describe(row, word);
		captures->field_counts[index] = list_fields(row, captures->fields[index]);
		captures->count++;
	}
}
