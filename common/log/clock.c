// SPDX-License-Identifier: MIT
#include <time.h>

#include "common/log/clock.h"
#include "common/log/layout.h"
#include "common/log/system.h"

/* The rate is measured over at least this long, and not across a gap that could hide a suspend. */
#define RATE_MIN_NS 2000000
#define RATE_MAX_NS 500000000
#define ANCHOR_TRIES 3
/* A reading of the clock that took longer was interrupted. */
#define ANCHOR_MAX_CYCLES 400

#if defined(__x86_64__) || defined(__i386__)
#define COUNTER_NAME "tsc"
#elif defined(__aarch64__)
#define COUNTER_NAME "arch_sys_counter"
#endif

static bool counter_trusted;

/* The kernel keeps time by the counter only if its rate is constant and all CPUs agree on it. */
void log_clock_setup(void)
{
#ifdef COUNTER_NAME
	char source[32];

	log_read_line("/sys/devices/system/clocksource/clocksource0/current_clocksource", source,
		      sizeof(source));
	counter_trusted = !strcmp(source, COUNTER_NAME);
#endif
}

u64 log_clock_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_BOOTTIME, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static void measure_rate(struct log_clock *clock, u64 ns)
{
	u64 elapsed = ns - clock->rate_ns;

	if (elapsed < RATE_MIN_NS)
		return;
	if (elapsed <= RATE_MAX_NS && clock->origin > clock->rate_counter)
		clock->scale = (elapsed << 32) / (clock->origin - clock->rate_counter);
	clock->rate_counter = clock->origin;
	clock->rate_ns = ns;
}

u64 log_clock_anchor(struct log_clock *clock)
{
	clock->window = 0;
	for (int tries = 0; counter_trusted && tries < ANCHOR_TRIES; tries++) {
		u64 before = log_counter();
		u64 ns = log_clock_now();
		u64 cycles = log_counter() - before;

		if (cycles > ANCHOR_MAX_CYCLES)
			continue;
		clock->origin = before + cycles / 2;
		measure_rate(clock, ns);
		if (clock->scale)
			clock->window = ((u64)RUBATO_LOG_STAMP_RANGE << 32) / clock->scale;
		return ns;
	}
	return log_clock_now();
}
