// SPDX-License-Identifier: GPL-2.0-only
/*
 * Pairs the marks that begin and end spans. Unlike other spans, many can be open under one key.
 *
 * A mark takes the first free entry from its text's home on, and the home notes how far that has
 * ever been, which bounds the search for it. So a text costs as much as it has had marks open.
 *
 * An entry's state is FREE, FILLING, or OPEN plus the time of its mark. Whoever exchanges it for
 * FILLING may write the mark. A reader copies the mark and then exchanges the state that it saw
 * before: that fails if the entry has been reused meanwhile, since time has moved on.
 */
#include "kmod/rules/marks.h"

enum {
	FREE,
	FILLING,
	OPEN
};

/* Each further try means that another CPU has just taken the same entry. */
#define TRIES 16

static struct rubato_mark_entry *entry_at(struct rubato_marks *marks, u32 text, u32 distance)
{
	return &marks->entries[(text + distance) % RUBATO_SPANS];
}

/* Returns false if the entry is not in that state any more. */
static bool fill(struct rubato_marks *marks, u32 distance, u64 state,
		 const struct rubato_open_mark *mark)
{
	struct rubato_mark_entry *entry = entry_at(marks, mark->text, distance);
	u32 *reach = &entry_at(marks, mark->text, 0)->reach;
	u32 old = READ_ONCE(*reach);

	if (atomic64_cmpxchg(&entry->state, state, FILLING) != state)
		return false;
	while (old <= distance)
		old = cmpxchg(reach, old, distance + 1);
	entry->mark = *mark;
	/* Pairs with the acquire in rubato_marks_end(). */
	atomic64_set_release(&entry->state, OPEN + mark->begin);
	return true;
}

bool rubato_marks_begin(struct rubato_marks *marks, const struct rubato_open_mark *mark)
{
	u64 oldest = U64_MAX;
	u32 oldest_at = 0;

	for (u32 distance = 0; distance < RUBATO_SPANS; distance++) {
		u64 state = atomic64_read(&entry_at(marks, mark->text, distance)->state);

		if (state == FREE && fill(marks, distance, FREE, mark))
			return true;
		if (state >= OPEN && state < oldest) {
			oldest = state;
			oldest_at = distance;
		}
	}
	fill(marks, oldest_at, oldest, mark);
	return false;
}

static bool ends_first(const struct rubato_open_mark *one, const struct rubato_open_mark *other,
		       pid_t tid)
{
	if ((one->tid == tid) != (other->tid == tid))
		return one->tid == tid;
	return one->begin >= other->begin;
}

bool rubato_marks_end(struct rubato_marks *marks, u32 text, pid_t tid,
		      struct rubato_open_mark *mark)
{
	for (int tries = 0; tries < TRIES; tries++) {
		u32 reach = READ_ONCE(entry_at(marks, text, 0)->reach);
		struct rubato_mark_entry *found = NULL;
		u64 found_state = FREE;

		for (u32 distance = 0; distance < reach; distance++) {
			struct rubato_mark_entry *entry = entry_at(marks, text, distance);
			u64 state = atomic64_read_acquire(&entry->state);
			struct rubato_open_mark candidate;

			if (state < OPEN || READ_ONCE(entry->mark.text) != text)
				continue;
			candidate = data_race(entry->mark);
			if (found && !ends_first(&candidate, mark, tid))
				continue;
			*mark = candidate;
			found = entry;
			found_state = state;
		}
		if (!found)
			return false;
		if (atomic64_cmpxchg(&found->state, found_state, FREE) == found_state)
			return true;
	}
	return false;
}

void rubato_marks_forget(struct rubato_marks *marks)
{
	for (int i = 0; i < RUBATO_SPANS; i++) {
		u64 state = atomic64_read(&marks->entries[i].state);

		if (state >= OPEN)
			atomic64_cmpxchg(&marks->entries[i].state, state, FREE);
	}
}
