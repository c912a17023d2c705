// SPDX-License-Identifier: MIT
/*
 * The module keeps a trace's events and rules while no process has it. Here they are tables in the
 * process, so each request that made them is noted, and whoever takes the trace over makes it again.
 */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "daemon/recorder/ftrace/parts.h"

#define JOURNAL_FILE "journal"

/* What its request points to follows it, in up to two parts. */
struct entry {
	enum {
		ENABLE,
		FOLLOW,
		ADD_RULE,
		ARM,
		WATCH_MODULES
	} kind;
	u32 sizes[2];
	union {
		struct event_request event;
		pid_t pid;
		struct rubato_add_rule rule;
		struct rubato_arm arm;
	};
};

struct journal {
	struct recorder_ops ops;
	int fd;
};

/* Unless the request has failed, with `ret`. */
static int note(struct recorder *recorder, int ret, const struct entry *entry, const void *first,
		const void *second)
{
	const struct iovec parts[] = { { (void *)entry, sizeof(*entry) },
				       { (void *)first, entry->sizes[0] },
				       { (void *)second, entry->sizes[1] } };
	ssize_t written;

	if (ret)
		return ret;
	written = writev(ftrace_of(recorder)->journal->fd, parts, ARRAY_SIZE(parts));
	if (written < 0)
		return -errno;
	return written == sizeof(*entry) + entry->sizes[0] + entry->sizes[1] ? 0 : -ENOSPC;
}

static int enable(struct event_provider *provider, const struct event_request *request)
{
	struct entry entry = { ENABLE, .event = *request };
	const void *copies = NULL;

	if (request->kind == REQUEST_SYSCALL && request->syscall.numbered &&
	    request->syscall.number != RUBATO_SYSCALL_OTHER)
		return ftrace_events.enable(provider, request);
	if (request->kind == REQUEST_TRACEFS) {
		copies = request->tracefs.copies;
		entry.sizes[0] = request->tracefs.copy_count * sizeof(struct rubato_copy);
	}
	return note(&FTRACE_OF(provider, events)->recorder, ftrace_events.enable(provider, request),
		    &entry, copies, NULL);
}

static int follow(struct recorder *recorder, pid_t pid)
{
	const struct entry entry = { FOLLOW, .pid = pid };

	return note(recorder, ftrace_ops.follow(recorder, pid), &entry, NULL, NULL);
}

static int add_rule(struct recorder *recorder, const struct rubato_add_rule *rule)
{
	const struct entry entry = {
		ADD_RULE,
		{ rule->step_count * sizeof(struct rubato_step), rule->globs_size },
		.rule = *rule,
	};

	return note(recorder, ftrace_ops.add_rule(recorder, rule), &entry,
		    (const void *)(uintptr_t)rule->steps, (const void *)(uintptr_t)rule->globs);
}

static int arm(struct recorder *recorder, u64 not_before, u32 keep, bool at_oops)
{
	const struct entry entry = { ARM, .arm = { { .flags = at_oops }, not_before, keep } };

	return note(recorder, ftrace_ops.arm(recorder, not_before, keep, at_oops), &entry, NULL,
		    NULL);
}

static int watch_modules(struct recorder *recorder)
{
	const struct entry entry = { WATCH_MODULES };

	return note(recorder, ftrace_ops.watch_modules(recorder), &entry, NULL, NULL);
}

int journal_begin(struct ftrace *ftrace)
{
	struct journal *journal = malloc(sizeof(*journal));

	if (!journal)
		return -ENOMEM;
	ftrace->journal = journal;
	journal->fd = openat(ftrace->estate, JOURNAL_FILE, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC,
			     S_IRUSR | S_IWUSR);
	if (journal->fd < 0)
		return -errno;
	journal->ops = ftrace_ops;
	journal->ops.follow = follow;
	journal->ops.add_rule = add_rule;
	journal->ops.arm = arm;
	journal->ops.watch_modules = watch_modules;
	ftrace->recorder.ops = &journal->ops;
	ftrace->recorder.events.enable = enable;
	return 0;
}

static int repeat(struct recorder *recorder, struct entry *entry, u8 *parts)
{
	int ret;

	switch (entry->kind) {
	case ENABLE:
		if (entry->event.kind == REQUEST_TRACEFS) {
			entry->event.tracefs.name = entry->event.tracefs.in_tracefs;
			entry->event.tracefs.copies = (struct rubato_copy *)parts;
		}
		return ftrace_events.enable(&recorder->events, &entry->event);
	case FOLLOW:
		ret = ftrace_ops.follow(recorder, entry->pid);
		return ret == -ESRCH ? 0 : ret;
	case ADD_RULE:
		entry->rule.steps = (uintptr_t)parts;
		entry->rule.globs = (uintptr_t)(parts + entry->sizes[0]);
		return ftrace_ops.add_rule(recorder, &entry->rule);
	case ARM:
		return ftrace_ops.arm(recorder, entry->arm.not_before, entry->arm.keep,
				      entry->arm.request.flags);
	default:
		return ftrace_ops.watch_modules(recorder);
	}
}

int journal_replay(struct ftrace *ftrace)
{
	int fd = ftrace->journal->fd, ret = 0;
	struct entry entry;

	while (!ret && read(fd, &entry, sizeof(entry)) == sizeof(entry)) {
		size_t size = (size_t)entry.sizes[0] + entry.sizes[1];
		CLEANUP(free) u8 *parts = malloc(size + 1);

		if (!parts)
			return -ENOMEM;
		if (read(fd, parts, size) != size)
			return -EBADMSG;
		ret = repeat(&ftrace->recorder, &entry, parts);
	}
	return ret;
}

u32 journal_layout(void)
{
	return sizeof(struct entry);
}

void journal_free(struct journal *journal)
{
	if (journal)
		cleanup_close(&journal->fd);
	free(journal);
}
