// SPDX-License-Identifier: MIT
#include "consumer/read/timing/wall.h"

#include <stdint.h>

#include "consumer/base/bisect.h"

s64 wall_from_boot(const struct wall_clock *clock, u64 time)
{
	size_t low = (BISECT(clock->count, i, clock->steps[i].time <= time) ?: 1) - 1;

	return (s64)(time + clock->steps[low].offset);
}

void wall_to_boot(const struct wall_clock *clock, s64 wall, s64 *first, s64 *last)
{
	bool found = false;

	for (size_t i = 0; i < clock->count; i++) {
		const struct wall_step *step = &clock->steps[i];
		bool skipped;
		s64 time;

		if (__builtin_sub_overflow(wall, step->offset, &time))
			time = wall < 0 ? INT64_MIN : INT64_MAX;
		if (i + 1 < clock->count && time >= (s64)step[1].time)
			continue;
		skipped = i && time < (s64)step->time;
		if (!found)
			*first = *last = skipped ? (s64)step->time : time;
		else if (!skipped)
			*last = time;
		found = true;
	}
}
