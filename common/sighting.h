/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * When a writer takes sightings of a scaling counter. This decides only how tight the error bounds
 * are: they hold wherever the sightings lie.
 *
 * An event's bound is at most the time that its CPU lost, by running below the highest rate,
 * between the sightings on either side of it. So a run of events has a sighting whenever the CPU
 * has lost RUBATO_SIGHTING_LOSS_US, which is after a SPACING of so many counts. The median bound is
 * then three quarters of that.
 *
 * Only an event can take one, so the events after the last sighting of a burst wait for the next
 * burst. To keep them the smaller part however short the burst is, the step from one sighting to
 * the next starts at nothing and is never more than the burst's age.
 */
#ifndef RUBATO_COMMON_SIGHTING_H
#define RUBATO_COMMON_SIGHTING_H

#include "common/types.h"

#define RUBATO_SIGHTING_LOSS_US 24

/* Counter values. */
struct rubato_pace {
	u64 burst; /* where it began */
	u64 latest; /* sighting or anchor */
	u64 due; /* an event from here on takes a sighting */
};

/* Returns 0 if no sightings are needed. An unknown frequency counts as half the highest. */
static inline u32 rubato_sighting_spacing(u32 khz, u32 max_khz)
{
	u32 rate = khz ?: max_khz / 2;
	u32 lost_us_per_ms = rate < max_khz ? (max_khz - rate) / (max_khz / 1000 + 1) : 0;

	return lost_us_per_ms ? RUBATO_SIGHTING_LOSS_US * rate / lost_us_per_ms : 0;
}

/*
 * For each sighting and anchor. A burst that follows a break is likely to end in another, as when
 * a CPU goes idle again, and that has an anchor before it.
 */
static inline void rubato_pace_note(struct rubato_pace *pace, u64 now, u32 spacing, bool broken)
{
	if (broken)
		pace->burst = now - spacing;
	else if (now - pace->latest > spacing + spacing / 2)
		pace->burst = now;
	pace->latest = now;
	if (spacing)
		pace->due = now + (now - pace->burst < spacing ? now - pace->burst : spacing);
	else
		pace->due = ~0ULL;
}

#endif
