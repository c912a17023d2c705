// SPDX-License-Identifier: MIT
#include "consumer/store/sink/retention.h"

#include <stdio.h>
#include <sys/param.h>

#include "consumer/base/clock.h"

/* 2020. A clock that said less had not been set. */
#define EARLIEST_DATE (1577836800 * NS_PER_SECOND)

/* The least time that can have passed between the two. */
static u64 time_between(const struct series_time *then, const struct series_time *later)
{
	if (*then->boot_id && !strcmp(then->boot_id, later->boot_id))
		return later->boot_ns > then->boot_ns ? later->boot_ns - then->boot_ns : 0;
	return *then->boot_id ? later->boot_ns : 0;
}

/*
 * Within a boot, only that boot's clock is believed. The date serves once for each earlier boot,
 * on its last chunk, by when the clock had the best chance of being set.
 */
static u64 age_of(const struct series_time *time, const struct series_time *newer, u64 newer_age,
		  const struct series_time *now)
{
	u64 age = newer_age + time_between(time, newer);

	if (*time->boot_id &&
	    (!strcmp(time->boot_id, newer->boot_id) || !strcmp(time->boot_id, now->boot_id)))
		return age;
	if (time->wall_ns >= EARLIEST_DATE && now->wall_ns > time->wall_ns)
		return MAX(age, now->wall_ns - time->wall_ns);
	return age;
}

static size_t count_too_old(u64 limit, const struct series_list *list,
			    const struct series_time *now, u64 *wait_ns)
{
	const struct series_time *newer = now;
	u64 newer_age = 0;

	for (size_t left = list->count; left; left--) {
		const struct series_time *time = &list->entries[left - 1].time;
		u64 age = age_of(time, newer, newer_age, now);

		if (age >= limit)
			return left;
		*wait_ns = MIN(*wait_ns, limit - age);
		if (*time->boot_id) {
			newer = time;
			newer_age = age;
		}
	}
	return 0;
}

size_t retention_judge(const struct retention *keep, const struct series_list *list,
		       const struct retention_facts *facts, u64 *wait_ns)
{
	u64 size = facts->coming, free = facts->free;
	size_t too_old = 0, count;

	*wait_ns = CLOCK_NEVER;
	if (keep->age_ns)
		too_old = count_too_old(keep->age_ns, list, &facts->now, wait_ns);
	for (size_t i = 0; i < list->count; i++)
		size += list->entries[i].bytes;
	for (count = 0; count < list->count; count++) {
		bool crowded = (keep->size && size > keep->size) ||
			       (keep->free && free < keep->free + facts->coming);

		if (count >= too_old && (!crowded || count + 1 == list->count))
			break;
		if (count < too_old)
			list->entries[count].spared = false;
		if (list->entries[count].spared)
			continue;
		size -= list->entries[count].bytes;
		free += list->entries[count].bytes;
	}
	return count;
}

struct retention_text retention_summary(const struct retention_toll *toll, bool snapshots)
{
	struct retention_text out = { "" };

	if (toll->chunks)
		snprintf(out.text, sizeof(out.text),
			 "; retention removed %llu events in %llu %s%s (%s)", toll->events,
			 toll->chunks, snapshots ? "snapshot" : "chunk",
			 toll->chunks == 1 ? "" : "s", value_size(toll->bytes).text);
	return out;
}
