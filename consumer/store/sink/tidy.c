// SPDX-License-Identifier: MIT
#include "consumer/store/sink/tidy.h"

#include <sys/statvfs.h>

#include "consumer/base/clock.h"

#define STUB_PART 16 /* of the limit */

/* Only the new ones, unless the date has been set meanwhile: that can age those of earlier boots. */
static void date_chunks(struct tidy *tidy, const struct series_time *now)
{
	struct retention_walk walk = { .now = now };
	s64 offset = now->wall_ns - now->boot_ns;
	bool was_set = (u64)llabs(offset - tidy->wall_offset_ns) > NS_PER_SECOND;
	struct cds_list_head *chunks = &tidy->ledger.chunks;

	if (was_set)
		tidy->wall_offset_ns = offset;
	for (struct cds_list_head *at = chunks->prev; at != chunks; at = at->prev) {
		struct ledger_entry *entry = cds_list_entry(at, struct ledger_entry, in_order);

		if (entry->dated && !was_set)
			return;
		entry->ended_ns = now->boot_ns - retention_age(&walk, &entry->chunk.time);
		entry->dated = true;
	}
}

/*
 * These go only for their age. The newest chunk may be empty, or the stub that a stop left just
 * after a rotation, and such a one must not push out the newest events.
 */
static bool is_spared(struct tidy *tidy, const struct ledger_entry *entry)
{
	u64 limit = tidy->keep.size ?: tidy->keep.free;
	struct ledger_entry *newest;

	if (entry->in_order.next == &tidy->ledger.chunks)
		return true;
	newest = ledger_find_events(&tidy->ledger, NULL);
	if (entry == newest)
		return true;
	if (!newest || strncmp(newest->chunk.name, "chunk", strlen("chunk")) ||
	    newest->census.bytes >= limit / STUB_PART)
		return false;
	return entry == ledger_find_events(&tidy->ledger, newest) &&
	       entry->census.events > newest->census.events;
}

static int remove_chunk(struct ledger *ledger, struct ledger_entry *entry,
			struct retention_toll *toll, struct error *error)
{
	u64 events = ledger_census(ledger, entry)->events;
	int ret = series_remove(ledger->series, entry->chunk.name);

	if (ret)
		return error_errno(error, ret, "cannot remove %s/%s", ledger->path,
				   entry->chunk.name);
	toll->chunks++;
	toll->events += events;
	toll->bytes += entry->chunk.bytes;
	ledger_look(ledger, entry->chunk.name);
	return 0;
}

static int remove_oldest(struct tidy *tidy, struct retention_facts facts,
			 struct retention_toll *toll, struct error *error)
{
	struct ledger *ledger = &tidy->ledger;
	struct ledger_entry *entry, *next;
	struct series_time now;
	int ret = 0;

	series_now(&now);
	date_chunks(tidy, &now);
	cds_list_for_each_entry_safe(entry, next, &ledger->chunks, in_order) {
		u64 age = now.boot_ns - entry->ended_ns, bytes = entry->chunk.bytes;

		if (!tidy->keep.age_ns || age < tidy->keep.age_ns) {
			if (tidy->keep.age_ns && tidy->due_at == CLOCK_NEVER)
				tidy->due_at = entry->ended_ns + tidy->keep.age_ns;
			if (!retention_is_crowded(&tidy->keep, &facts))
				break;
			if (is_spared(tidy, entry))
				continue;
		}
		facts.kept -= bytes;
		/* It may be somebody else's by now. */
		if (!ledger_look(ledger, entry->chunk.name))
			continue;
		facts.free += bytes;
		if (remove_chunk(ledger, entry, toll, error))
			ret = error_code(error);
	}
	return ret;
}

int tidy_series(struct tidy *tidy, struct retention_toll *toll, struct error *error)
{
	struct ledger *ledger = &tidy->ledger;
	struct retention_facts facts = { .coming = tidy->coming };
	struct statvfs disk;
	int ret = ledger_update(ledger);

	tidy->due_at = CLOCK_NEVER;
	if (ret)
		return error_errno(error, ret, "cannot read %s", ledger->path);
	if (fstatvfs(ledger->series, &disk))
		return error_errno(error, -errno, "cannot tell the free space in %s", ledger->path);
	facts.kept = ledger->bytes;
	facts.free = (u64)disk.f_bavail * disk.f_frsize;
	return remove_oldest(tidy, facts, toll, error);
}
