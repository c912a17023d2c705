// SPDX-License-Identifier: MIT
#include "daemon/recorder/ftrace/cpufreq.h"

#include <fcntl.h>
#include <sys/param.h>

#include "daemon/events/tracefs.h"

#if defined(__x86_64__) || defined(__i386__)
#define IS_X86 true
#else
#define IS_X86 false
#endif

/* The highest number in a file, or 0. With `wanted`, that one if it is there. */
static u32 read_number(int folder, const char *file, u32 wanted)
{
	CLEANUP(free) char *text = NULL;
	u32 highest = 0;

	if (tracefs_read(folder, file, &text, NULL))
		return 0;
	for (char *at = text, *end;; at = end) {
		u32 number = strtoul(at, &end, 10);

		if (end == at)
			return highest;
		if (!wanted || number == wanted)
			highest = MAX(highest, number);
	}
}

/* A driver that takes only limits has just these two, which are not the kernel's governors. */
static bool takes_only_limits(int folder)
{
	CLEANUP(free) char *text = NULL;

	return !tracefs_read(folder, "scaling_available_governors", &text, NULL) &&
	       !strcmp(text, "performance powersave\n");
}

/* On x86 scaling_cur_freq may be a recent average. The driver then knows what was asked for. */
static u32 read_khz(int folder)
{
	u32 khz = read_number(folder, "scaling_cur_freq", 0);

	if (!IS_X86 || read_number(folder, "scaling_available_frequencies", khz) == khz ||
	    read_number(folder, "stats/time_in_state", khz) == khz)
		return khz;
	return read_number(folder, "cpuinfo_cur_freq", 0);
}

void cpufreq_read(u32 cpu, struct cpufreq *cpufreq)
{
	CLEANUP(close) int folder = -1;
	u32 in_table, with_boost, highest;
	bool has_table;
	char path[64];

	*cpufreq = (struct cpufreq){ 0 };
	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%u/cpufreq", cpu);
	folder = open(path, O_RDONLY | O_CLOEXEC);
	highest = folder < 0 ? 0 : read_number(folder, "cpuinfo_max_freq", 0);
	if (!highest)
		return;
	cpufreq->policy = 1 + read_number(folder, "related_cpus", 0);
	cpufreq->min_khz = read_number(folder, "scaling_min_freq", 0);
	cpufreq->max_khz = read_number(folder, "scaling_max_freq", 0);

	in_table = read_number(folder, "scaling_available_frequencies", 0);
	with_boost = MAX(in_table, read_number(folder, "scaling_boost_frequencies", 0));
	if (read_number(folder, "../boost", 0))
		in_table = with_boost;
	cpufreq->top_khz = MIN(highest, in_table ?: highest);
	/* A driver need not list its table, but only one that has a table gets statistics. */
	has_table = in_table || !faccessat(folder, "stats", F_OK, 0);
	/* On x86, a driver without a table passes a governor's wishes on as mere hints. */
	if (takes_only_limits(folder) || (IS_X86 && !has_table)) {
		cpufreq->source = RUBATO_KHZ_NONE;
		return;
	}
	if (in_table && highest > with_boost)
		cpufreq->source = RUBATO_KHZ_KERNEL_BELOW_TOP;
	cpufreq->khz = read_khz(folder);
}
