/* SPDX-License-Identifier: MIT */
/*
 * The tasks of a trace that is being converted. Another tracer's events have only a tid, so the
 * rest is gathered from the events that tell it. One thread at a time may use a roster.
 *
 * It is exact if events come in time order across CPUs. If they do not, it still remembers what a
 * task was before its last change. It reuses the entry of a task once 4,096 more have ended.
 */
#ifndef RUBATO_PACK_ROSTER_H
#define RUBATO_PACK_ROSTER_H

#include "consumer/base/cleanup.h"
#include "consumer/format/pack/packer.h"

#define ROSTER_BUCKETS 4096

/* Stays at its address, but may come to be another tid's. */
struct roster_entry {
	s32 tid;
	bool ended;
	bool listed; /* among the ended ones */
	u64 since; /* `now` holds from this time on */
	struct packed_task now;
	struct packed_task before;
	u64 first_seen;
	struct roster_entry *next; /* in its bucket */
	struct roster_entry *next_ended;
};

struct roster {
	/*
	 * Optional. Is asked about each task that is new, and adds what it knows: the pid is -1 and
	 * the rest is empty. What the cgroup's path points to must last as long as the roster.
	 */
	void (*describe)(void *context, struct packed_task *task);
	void *context;
	bool failed; /* memory was short, so some task may have lost its name */

	u64 keys;
	struct roster_entry *oldest_ended;
	struct roster_entry *newest_ended;
	u32 ended_count;
	struct roster_entry spare;
	struct roster_entry *buckets[ROSTER_BUCKETS];
};

struct roster *roster_new(void);
void roster_free(struct roster *roster);
DEFINE_CLEANUP(struct roster *, roster_free)

/* For roster_get() alone. */
struct roster_entry *roster_add(struct roster *roster, s32 tid, u64 time);

static inline struct roster_entry *roster_find(const struct roster *roster, s32 tid)
{
	struct roster_entry *entry = roster->buckets[(u32)tid % ROSTER_BUCKETS];

	while (entry && entry->tid != tid)
		entry = entry->next;
	return entry;
}

/* Finds or adds, and never fails. Tid 0 is in no roster: it is each packer's `idle`. */
static inline struct roster_entry *roster_get(struct roster *roster, s32 tid, u64 time)
{
	return roster_find(roster, tid) ?: roster_add(roster, tid, time);
}

static inline const struct packed_task *roster_at(const struct roster_entry *entry, u64 time)
{
	return likely(time >= entry->since) ? &entry->now : &entry->before;
}

/* These tell what holds from `time` on. They change nothing if that is known already. */
void roster_change(struct roster *roster, struct roster_entry *entry, u64 time,
		   const struct packed_task *task);
/* The name ends at a NUL or after `length` bytes, and is cut as the kernel cuts it. */
void roster_name(struct roster *roster, struct roster_entry *entry, u64 time, const char *comm,
		 size_t length);
void roster_set_pid(struct roster *roster, struct roster_entry *entry, u64 time, s32 pid);
/* It has called exec, which makes it the leader and names it after the program's file. */
void roster_exec(struct roster *roster, struct roster_entry *entry, u64 time, const char *path,
		 size_t length);

/* A task is created. It may be told twice, by two events. `pid` is -1 if it is not known. */
struct roster_entry *roster_birth(struct roster *roster, s32 tid, u64 time, s32 pid);
/* It has exited or is about to. It may be told more than once. */
void roster_end(struct roster *roster, struct roster_entry *entry);

#endif
