// SPDX-License-Identifier: MIT
#include "consumer/store/sink/retention.h"

#include <stdio.h>
#include <sys/param.h>

#include "consumer/base/clock.h"
#include "consumer/base/text/value.h"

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
u64 retention_age(struct retention_walk *walk, const struct series_time *time)
{
	const struct series_time *now = walk->now, *newer = walk->newer ?: now;
	u64 age = walk->newer_age + time_between(time, newer);
	bool same_boot = *time->boot_id && (!strcmp(time->boot_id, newer->boot_id) ||
					    !strcmp(time->boot_id, now->boot_id));

	if (!same_boot && time->wall_ns >= EARLIEST_DATE && now->wall_ns > time->wall_ns)
		age = MAX(age, now->wall_ns - time->wall_ns);
	if (*time->boot_id) {
		walk->newer = time;
		walk->newer_age = age;
	}
	walk->greatest_age = MAX(walk->greatest_age, age);
	return walk->greatest_age;
}

bool retention_is_crowded(const struct retention *keep, const struct retention_facts *facts)
{
	return (keep->size && facts->kept + facts->coming > keep->size) ||
	       (keep->free && facts->free < keep->free + facts->coming);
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
