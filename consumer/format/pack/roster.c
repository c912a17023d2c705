// SPDX-License-Identifier: MIT
#include "consumer/format/pack/roster.h"

#include <sys/param.h>

#define LINGERING 4096

struct roster *roster_new(void)
{
	struct roster *roster = calloc(1, sizeof(*roster));

	if (roster)
		roster->keys = PACKER_IDLE_KEY;
	return roster;
}

void roster_free(struct roster *roster)
{
	for (size_t i = 0; roster && i < ROSTER_BUCKETS; i++) {
		while (roster->buckets[i]) {
			struct roster_entry *entry = roster->buckets[i];

			roster->buckets[i] = entry->next;
			free(entry);
		}
	}
	free(roster);
}

static struct roster_entry **bucket_of(struct roster *roster, s32 tid)
{
	return &roster->buckets[(u32)tid % ROSTER_BUCKETS];
}

/* NULL if none has been over for long enough. */
static struct roster_entry *reuse_ended(struct roster *roster)
{
	while (roster->ended_count > LINGERING) {
		struct roster_entry *entry = roster->oldest_ended, **link;

		roster->oldest_ended = entry->next_ended;
		roster->ended_count--;
		entry->listed = false;
		if (!entry->ended)
			continue;
		for (link = bucket_of(roster, entry->tid); *link != entry;)
			link = &(*link)->next;
		*link = entry->next;
		return entry;
	}
	return NULL;
}

static struct packed_task first_sight(struct roster *roster, s32 tid)
{
	struct packed_task task = { .record = { .tid = tid, .pid = -1 } };

	if (roster->describe)
		roster->describe(roster->context, &task);
	task.key = ++roster->keys;
	return task;
}

struct roster_entry *roster_add(struct roster *roster, s32 tid, u64 time)
{
	struct roster_entry *entry = reuse_ended(roster) ?: malloc(sizeof(*entry));
	struct roster_entry **bucket = bucket_of(roster, tid);

	if (!entry) {
		roster->failed = true;
		entry = &roster->spare;
	}
	*entry = (struct roster_entry){ tid, .now = first_sight(roster, tid), .first_seen = time };
	if (entry == &roster->spare)
		return entry;
	entry->next = *bucket;
	*bucket = entry;
	return entry;
}

void roster_change(struct roster *roster, struct roster_entry *entry, u64 time,
		   const struct packed_task *task)
{
	struct packed_task changed = *task;

	if (!memcmp(&roster_at(entry, time)->record, &task->record, sizeof(task->record)))
		return;
	changed.key = ++roster->keys;
	if (time < entry->since) {
		entry->before = changed;
		return;
	}
	if (time > entry->since)
		entry->before = entry->now;
	entry->now = changed;
	entry->since = time;
}

void roster_name(struct roster *roster, struct roster_entry *entry, u64 time, const char *comm,
		 size_t length)
{
	struct packed_task task = *roster_at(entry, time);

	memset(task.record.comm, 0, RUBATO_COMM_SIZE);
	memcpy(task.record.comm, comm, strnlen(comm, MIN(length, RUBATO_COMM_SIZE - 1)));
	roster_change(roster, entry, time, &task);
}

void roster_set_pid(struct roster *roster, struct roster_entry *entry, u64 time, s32 pid)
{
	struct packed_task task = *roster_at(entry, time);

	task.record.pid = pid;
	roster_change(roster, entry, time, &task);
}

void roster_exec(struct roster *roster, struct roster_entry *entry, u64 time, const char *path,
		 size_t length)
{
	static const char by_descriptor[] = "/dev/fd/";
	const char *end = path + strnlen(path, length);
	const char *slash = memrchr(path, '/', end - path);
	const char *name = slash ? slash + 1 : path;

	/* A thread that calls exec takes the place of a leader that has exited. */
	entry->ended = false;
	roster_set_pid(roster, entry, time, entry->tid);
	/* Kernels differ in what they call a program that has no path. */
	if (name - path != strlen(by_descriptor) || memcmp(path, by_descriptor, name - path))
		roster_name(roster, entry, time, name, end - name);
}

struct roster_entry *roster_birth(struct roster *roster, s32 tid, u64 time, s32 pid)
{
	struct roster_entry *entry = roster_find(roster, tid);
	/* The second event of one birth follows the first closely, and no tid returns so soon. */
	const u64 one_birth_ns = 100000000;
	struct packed_task task;

	if (entry && (entry->first_seen >= time ||
		      (!entry->ended && time - entry->first_seen < one_birth_ns))) {
		if (pid >= 0)
			roster_set_pid(roster, entry, MAX(time, entry->since), pid);
		return entry;
	}
	if (entry) {
		task = first_sight(roster, tid);
	} else {
		entry = roster_add(roster, tid, time);
		task = entry->now;
	}
	task.record.start_ns = time;
	if (pid >= 0)
		task.record.pid = pid;
	entry->ended = false;
	entry->first_seen = time;
	roster_change(roster, entry, time, &task);
	return entry;
}

void roster_end(struct roster *roster, struct roster_entry *entry)
{
	entry->ended = true;
	if (entry->listed || entry == &roster->spare)
		return;
	entry->listed = true;
	entry->next_ended = NULL;
	if (roster->ended_count++)
		roster->newest_ended->next_ended = entry;
	else
		roster->oldest_ended = entry;
	roster->newest_ended = entry;
}
