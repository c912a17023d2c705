/* SPDX-License-Identifier: MIT */
/* What the frequency channel says about a trace as a whole. */
#ifndef RUBATO_FREQUENCY_HISTORY_H
#define RUBATO_FREQUENCY_HISTORY_H

#include "consumer/read/frequency/record.h"
#include "consumer/read/timing/wall.h"

#define HISTORY_GAPS_MAX 100 /* that are listed; the rest are counted */

struct history_cpu {
	bool present;
	u64 changes;
	u32 min_khz; /* of those measured, or else of those reported that hold; 0 for none */
	u32 max_khz;
	u64 measurements;
	struct stated_frequency stated; /* at the end */
	bool has_unknown; /* at some time the kernel's figure did not hold */
};

enum history_gap_kind {
	HISTORY_ZERO_FREQUENCY,
	HISTORY_UNKNOWN_CPU,
	HISTORY_OVERFLOW
};

/* Something that the channel cannot tell. Times and their bounds hold all the same. */
struct history_gap {
	enum history_gap_kind kind;
	u64 time;
	u32 cpu; /* as reported; for an overflow, the ring's */
	u64 lost; /* records, in an overflow */
};

struct history {
	u64 start; /* a flight recorder may have dropped what came before */
	struct history_cpu *cpus; /* by number */
	size_t cpu_count;
	struct wall_clock wall;
	u64 suspends;
	struct history_gap gaps[HISTORY_GAPS_MAX];
	u64 gap_count;
};

/* Reads the whole channel into a zeroed history, which needs releasing even after a failure. */
int history_read(const struct rubato_trace *trace, struct history *history);
void history_release(struct history *history);

static inline void cleanup_history(struct history *history)
{
	history_release(history);
}

/* A reader of the frequency channel alone. */
int history_reader_new(const struct rubato_trace *trace, struct rubato_reader **reader);

#endif
