// SPDX-License-Identifier: MIT
#include "daemon/trace/waits.h"

#include <stdint.h>

/* Of one CPU's ring. What the sweep writes into a flight recorder pushes out its history. */
#define FLIGHT_RECORDER_SHARE 8
/* How often in a row other stacks may take the room that was made for the sweep's. */
#define STALLS_MAX 100

static u32 room_for_sweep(const struct trace *trace)
{
	if (!trace->rings.flight_recorder)
		return UINT32_MAX;
	return ring_size(ring_set_first(&trace->rings, RUBATO_CHANNEL_EVENTS)) /
	       FLIGHT_RECORDER_SHARE;
}

static void tell_of_rest(const struct trace *trace, pid_t next, const char *reason)
{
	char text[256];

	snprintf(text, sizeof(text), "threads from %d on that are still waiting have no stacks: %s",
		 next, reason);
	trace->listener.notice(trace->description.name, text);
}

void waits_sweep(struct trace *trace)
{
	struct rubato_sweep_waits sweep = { .next = 1, .room = room_for_sweep(trace) };
	unsigned int stalls = 0;

	while (sweep.next && sweep.room && stalls < STALLS_MAX) {
		pid_t from = sweep.next;
		int ret = trace->recorder->ops->sweep_waits(trace->recorder, &sweep);

		if (ret == -ENOENT || ret == -EBUSY)
			return;
		if (ret)
			return tell_of_rest(trace, from, strerror(-ret));
		stalls = sweep.next == from ? stalls + 1 : 0;
		if (stalls)
			stack_editor_catch_up(trace->stacks);
	}
	if (sweep.next && !sweep.room)
		tell_of_rest(trace, sweep.next, "a larger --buffer has room for more");
	else if (sweep.next)
		tell_of_rest(trace, sweep.next, "stacks come faster than they can be unwound");
}
