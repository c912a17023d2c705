// SPDX-License-Identifier: MIT
#include "consumer/store/sink/tidy.h"

#include <sys/statvfs.h>

#include "consumer/store/sink/census.h"

#define STUB_PART 16 /* of the limit */

/*
 * The newest chunk may be empty, or the stub that a stop left just after a rotation. Such a one
 * must not push out the newest events.
 */
static void spare_newest_events(const struct tidy *tidy, struct series_list *list)
{
	u64 limit = tidy->keep->size ?: tidy->keep->free, stub = 0;

	for (size_t i = list->count; i--;) {
		struct series_entry *entry = &list->entries[i];
		struct census census = census_take(tidy->series, entry->name);
		bool is_chunk = !strncmp(entry->name, "chunk", strlen("chunk"));

		if (!census.events)
			continue;
		entry->spared = census.events > stub;
		if (stub || !is_chunk || census.bytes >= limit / STUB_PART)
			return;
		stub = census.events;
	}
}

static int remove_entry(struct tidy *tidy, const struct series_entry *entry, struct error *error)
{
	u64 events = census_take(tidy->series, entry->name).events;
	int ret = series_remove(tidy->series, entry->name);

	if (ret)
		return error_errno(error, ret, "cannot remove %s/%s", tidy->path, entry->name);
	tidy->toll.chunks++;
	tidy->toll.events += events;
	tidy->toll.bytes += entry->bytes;
	return 0;
}

int tidy_series(struct tidy *tidy, struct series_list *list, struct error *error)
{
	struct retention_facts facts = { .coming = tidy->coming };
	struct statvfs disk;
	size_t doomed;
	int ret = 0;

	if (fstatvfs(tidy->series, &disk))
		return error_errno(error, -errno, "cannot tell the free space in %s", tidy->path);
	facts.free = (u64)disk.f_bavail * disk.f_frsize;
	series_now(&facts.now);

	/* Counting events reads files, so it waits until something is to go. */
	doomed = retention_judge(tidy->keep, list, &facts, &tidy->wait_ns);
	if (doomed) {
		spare_newest_events(tidy, list);
		doomed = retention_judge(tidy->keep, list, &facts, &tidy->wait_ns);
	}
	for (size_t i = 0; i < list->count; i++) {
		const struct series_entry *entry = &list->entries[i];
		bool stays = i >= doomed || entry->spared;

		if (!stays && remove_entry(tidy, entry, error)) {
			ret = error_code(error);
			stays = true;
		}
		if (stays)
			tidy->kept_bytes += entry->bytes;
	}
	return ret;
}
