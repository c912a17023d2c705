// SPDX-License-Identifier: MIT
/*
 * The machine's counters. The pulse is an instance whose one event is a timer's expiry in a running
 * task, and whose filter lets none through before the next beat is due. Unlike the module's, it
 * cannot choose the CPU on which its reader wakes.
 */
#include <fcntl.h>
#include <sched.h>

#include "daemon/recorder/ftrace/parts.h"

#define PULSE "-pulse"
#define PULSE_EVENT "timer:hrtimer_expire_entry"
#define PULSE_BUFFER (8 << 10)
/* `now` is on the timer's own clock, and the wall clock is further ahead than this. */
#define YEAR_NS (365 * 24 * 3600 * NS_PER_SECOND)

static int await_beat(struct ftrace *ftrace)
{
	u64 due = clock_ns(CLOCK_MONOTONIC) + ftrace->pulse_ns;
	char filter[128];

	snprintf(filter, sizeof(filter), "now > %llu && now < %llu && common_pid != 0", due,
		 due + YEAR_NS);
	return instance_filter(&ftrace->pulse, PULSE_EVENT, filter);
}

int readings_open_pulse(struct recorder *recorder, u64 interval_ns)
{
	struct ftrace *ftrace = ftrace_of(recorder);
	struct instance *pulse = &ftrace->pulse;
	int ret = instance_create(pulse, ftrace->tag, PULSE, PULSE_BUFFER);

	ftrace->pulse_ns = interval_ns;
	if (!ret)
		ret = instance_set(pulse, "buffer_percent", "0");
	if (!ret)
		ret = instance_set(pulse, "options/block", "0");
	if (!ret && ftrace->ledger->cpus.count)
		ret = instance_narrow(pulse, &ftrace->ledger->cpus);
	if (!ret)
		ret = await_beat(ftrace);
	if (!ret)
		ret = instance_enable(pulse, PULSE_EVENT);
	if (!ret)
		ret = instance_set(pulse, "tracing_on", "1");
	if (ret)
		return ret;
	return instance_open(pulse, "trace_pipe", O_RDONLY | O_NONBLOCK);
}

int readings_take_beat(struct recorder *recorder, int pulse)
{
	int ret = await_beat(ftrace_of(recorder));
	char ignored[4096];

	while (!ret && read(pulse, ignored, sizeof(ignored)) > 0)
		continue;
	return ret;
}

int readings_put(struct recorder *recorder, u32 id, const struct rubato_gauge_reading *reading)
{
	struct ftrace *ftrace = ftrace_of(recorder);
	FTRACE_LOCKED(ftrace);
	struct packed_event event = { .id = id, .payload = reading };
	struct lane *lane;

	if (ftrace->state != RUBATO_STATE_RUNNING)
		return 0;
	lane = ftrace_stamp_own(ftrace, &event);
	if (!lane)
		return -ENXIO;
	event.size = offsetof(struct rubato_gauge_reading, name) + strlen(reading->name) + 1;
	lane_emit(lane, &event, RUBATO_WAKER_TASK);
	return 0;
}
