// SPDX-License-Identifier: MIT
#include "daemon/trace/names/mappings.h"

#include <signal.h>
#include <sys/param.h>

#include "consumer/base/clock.h"
#include "consumer/base/map.h"

#define PID_LIMIT (1U << 22)
#define LIVE_MAX (1U << 19)
#define PER_PROCESS_MAX 8192
/* A flight recorder can reach back to the last few thousand processes that ended. */
#define ENDED_MAX (48U << 10)
/* Changes between two sweeps. */
#define SWEEP_EVERY (8U << 10)
#define LOOK_EVERY_NS NS_PER_SECOND

struct process {
	s32 pid;
	s32 parent;
	u32 count;
	u64 image;
	u64 exited; /* when a thread last did, unless the process has been ended since */
	u64 looked_at;
	u64 horizon;
	struct mapping *mappings;
};

struct mappings {
	struct files *files;
	struct map processes; /* by pid */
	size_t count;
	size_t ended;
	u32 changes;
	/* For a process that gets the pid of one that has been forgotten. */
	u64 horizon;
	u8 forgotten[PID_LIMIT / NBBY];
};

struct reading {
	struct errand errand;
	s32 pid;
	char *text;
};

static struct process *find(const struct mappings *mappings, s32 pid)
{
	return map_value(map_find(&mappings->processes, MAP_KEY(pid)));
}

static struct process *find_or_add(struct mappings *mappings, s32 pid)
{
	struct process *process = map_value(map_add(&mappings->processes, MAP_KEY(pid)));

	if (!process || process->pid)
		return process;
	process->pid = pid;
	if (isset(mappings->forgotten, pid % PID_LIMIT))
		process->horizon = mappings->horizon;
	return process;
}

struct mappings *mappings_new(struct files *files)
{
	struct mappings *mappings = calloc(1, sizeof(*mappings));

	if (!mappings)
		return NULL;
	mappings->files = files;
	mappings->processes.value_size = sizeof(struct process);
	return mappings;
}

/* Those that had ended by then. */
static void forget(struct mappings *mappings, struct process *process, u64 time)
{
	for (struct mapping **link = &process->mappings, *at; (at = *link);) {
		if (at->until > time) {
			link = &at->next;
			continue;
		}
		*link = at->next;
		process->horizon = MAX(process->horizon, at->until);
		process->count--;
		mappings->count--;
		mappings->ended -= at->until != CLOCK_NEVER;
		files_put(mappings->files, at->backing);
		free(at);
	}
}

void mappings_free(struct mappings *mappings)
{
	struct process *process;

	if (!mappings)
		return;
	map_for_each(process, &mappings->processes)
		forget(mappings, process, CLOCK_NEVER);
	map_release(&mappings->processes);
	free(mappings);
}

static void end(struct mappings *mappings, struct mapping *mapping, u64 time)
{
	if (mapping->until != CLOCK_NEVER || mapping->since > time)
		return;
	mapping->until = time;
	mappings->ended++;
}

static void end_all(struct mappings *mappings, struct process *process, u64 time)
{
	for (struct mapping *at = process->mappings; at; at = at->next)
		end(mappings, at, time);
	process->exited = 0;
}

/* No record tells of the end of a process, which may outlive its main thread. */
static void end_those_gone(struct mappings *mappings)
{
	struct process *process;

	map_for_each(process, &mappings->processes)
		if (process->exited && kill(process->pid, 0) && errno == ESRCH)
			end_all(mappings, process, process->exited);
}

/* About half of those that have ended did so by this time. */
static u64 mean_end(const struct mappings *mappings)
{
	const struct process *process;
	double sum = 0;

	map_for_each(process, &mappings->processes)
		for (const struct mapping *at = process->mappings; at; at = at->next)
			sum += at->until == CLOCK_NEVER ? 0 : at->until;
	return sum / mappings->ended;
}

static void sweep(struct mappings *mappings)
{
	struct process *process;
	u64 time = 0;

	if (mappings->changes < SWEEP_EVERY)
		return;
	mappings->changes = 0;
	end_those_gone(mappings);
	if (mappings->ended > ENDED_MAX)
		time = mean_end(mappings);
	map_for_each_back(process, &mappings->processes) {
		if (time)
			forget(mappings, process, time);
		if (process->mappings)
			continue;
		if (process->horizon)
			setbit(mappings->forgotten, process->pid % PID_LIMIT);
		mappings->horizon = MAX(mappings->horizon, process->horizon);
		map_remove(&mappings->processes, map_entry_of(process));
	}
}

static bool overlaps(const struct site *site, u64 start, u64 size)
{
	return site->start < start + size && start < site->start + site->size;
}

/* Takes its own reference of the backing. */
static struct mapping *insert(struct mappings *mappings, struct process *process,
			      const struct mapping *model)
{
	struct mapping *mapping = NULL;

	mappings->changes++;
	if (process->count == PER_PROCESS_MAX)
		forget(mappings, process, CLOCK_NEVER - 1);
	if (process->count < PER_PROCESS_MAX && mappings->count - mappings->ended < LIVE_MAX)
		mapping = malloc(sizeof(*mapping));
	if (!mapping) {
		for (struct mapping *at = process->mappings; at; at = at->next)
			if (overlaps(&at->site, model->site.start, model->site.size))
				at->doubted = MIN(at->doubted, model->since);
		return NULL;
	}
	*mapping = *model;
	mapping->site.pid = process->pid;
	mapping->site.parent = process->parent;
	mapping->image = process->image;
	mapping->until = CLOCK_NEVER;
	mapping->next = process->mappings;
	process->mappings = mapping;
	process->count++;
	mappings->count++;
	backing_get(mapping->backing);
	return mapping;
}

/* The latest mapping at those addresses, if it has all of them from the same place in that backing. */
static struct mapping *find_same(const struct process *process, const struct backing *backing,
				 const struct area *area)
{
	for (struct mapping *at = process->mappings; at; at = at->next) {
		const struct site *site = &at->site;

		if (at->until != CLOCK_NEVER || !overlaps(site, area->start, area->size))
			continue;
		if (at->backing != backing || site->start > area->start ||
		    site->start + site->size < area->start + area->size)
			return NULL;
		if (backing_kind(backing) == BACKING_ANONYMOUS ||
		    at->offset - site->start == area->offset - area->start)
			return at;
		return NULL;
	}
	return NULL;
}

static struct mapping *add(struct mappings *mappings, struct process *process,
			   struct backing *backing, u64 time, const struct area *area)
{
	const struct mapping model = {
		.site = { .start = area->start, .size = area->size, .made = time },
		.offset = area->offset,
		.since = time,
		.doubted = CLOCK_NEVER,
		.backing = backing,
	};

	for (struct mapping *at = process->mappings; at; at = at->next)
		if (at->site.start >= area->start &&
		    at->site.start + at->site.size <= area->start + area->size)
			end(mappings, at, time);
	return insert(mappings, process, &model);
}

struct mapping *mappings_add(struct mappings *mappings, s32 pid, u64 time, const struct area *area)
{
	struct mapping *mapping = NULL;
	struct process *process;
	struct backing *backing;

	sweep(mappings);
	process = find_or_add(mappings, pid);
	backing = process ? files_backing(mappings->files, pid, area) : NULL;
	if (!backing)
		return NULL;
	/* A JIT compiler changes the protection of its pages all the time. A file may be new. */
	if (backing_kind(backing) == BACKING_FILE || !find_same(process, backing, area))
		mapping = add(mappings, process, backing, time, area);
	files_put(mappings->files, backing);
	return mapping;
}

struct mapping *mappings_of(const struct mappings *mappings, s32 pid)
{
	const struct process *process = find(mappings, pid);

	return process ? process->mappings : NULL;
}

u64 mappings_horizon(const struct mappings *mappings, s32 pid)
{
	const struct process *process = find(mappings, pid);

	return process ? process->horizon : 0;
}

void mappings_exec(struct mappings *mappings, s32 pid, u64 time)
{
	struct process *process = find_or_add(mappings, pid);

	mappings->changes++;
	if (!process)
		return;
	end_all(mappings, process, time);
	process->image = time;
}

static struct mapping *reverse(struct mapping *first, struct mapping *rest)
{
	struct mapping *reversed = rest;

	for (struct mapping *next; first != rest; first = next) {
		next = first->next;
		first->next = reversed;
		reversed = first;
	}
	return reversed;
}

void mappings_fork(struct mappings *mappings, s32 parent, s32 child, u64 time)
{
	struct process *process;
	struct mapping *earlier;

	sweep(mappings);
	mappings_exec(mappings, child, time);
	process = find(mappings, child);
	if (!process)
		return;
	process->parent = parent;
	process->looked_at = 0;
	/* So that insert() has nothing to forget, and `earlier` stays. */
	if (process->count > PER_PROCESS_MAX / 2)
		forget(mappings, process, CLOCK_NEVER - 1);
	earlier = process->mappings;
	for (const struct mapping *at = mappings_of(mappings, parent); at; at = at->next) {
		struct mapping copy = *at;

		if (at->since > time || at->until <= time || at->doubted <= time ||
		    process->count == PER_PROCESS_MAX)
			continue;
		copy.since = time;
		insert(mappings, process, &copy);
	}
	process->mappings = reverse(process->mappings, earlier);
}

void mappings_exit(struct mappings *mappings, s32 pid, u64 time)
{
	struct process *process = find(mappings, pid);

	if (process)
		process->exited = time;
}

static void read_code(struct errand *errand)
{
	struct reading *reading = (struct reading *)errand;
	CLEANUP(close) int process = proc_open(reading->pid);

	if (process >= 0)
		reading->text = proc_read_code(process);
}

static void discard_reading(struct errand *errand)
{
	free(((struct reading *)errand)->text);
	free(errand);
}

static char *code_of(s32 pid)
{
	struct reading *reading = malloc(sizeof(*reading));
	char *text;

	if (!reading)
		return NULL;
	*reading = (struct reading){ { read_code, discard_reading, ERRAND_PROCESS(pid) }, pid };
	if (!errand_run(&reading->errand))
		return NULL;
	text = reading->text;
	free(reading);
	return text;
}

/* What it finds to be still there is no longer doubted. */
static void read_process(struct mappings *mappings, s32 pid)
{
	CLEANUP(free) char *text = code_of(pid);
	struct process *process = find_or_add(mappings, pid);
	u64 now = clock_ns(CLOCK_BOOTTIME);
	struct area area;

	mappings->changes++;
	if (!process)
		return;
	process->looked_at = now;
	for (char *rest = text; rest && proc_next_area(&rest, &area);) {
		struct backing *backing = files_backing(mappings->files, pid, &area);
		struct mapping *same;

		if (!backing)
			return;
		same = find_same(process, backing, &area);
		if (same)
			same->doubted = CLOCK_NEVER;
		else
			add(mappings, process, backing, now, &area);
		files_put(mappings->files, backing);
	}
}

bool mappings_look_again(struct mappings *mappings, s32 pid)
{
	const struct process *process = find(mappings, pid);

	if (process && process->looked_at &&
	    clock_ns(CLOCK_BOOTTIME) - process->looked_at < LOOK_EVERY_NS)
		return false;
	sweep(mappings);
	read_process(mappings, pid);
	return true;
}

static void check(struct mappings *mappings, struct process *process, u64 blind)
{
	u64 now = clock_ns(CLOCK_BOOTTIME);
	bool lives = false;

	for (struct mapping *at = process->mappings; at; at = at->next) {
		lives |= at->until == CLOCK_NEVER;
		if (at->until > blind)
			at->doubted = MIN(at->doubted, MAX(blind, at->since + 1));
	}
	if (!lives)
		return;
	read_process(mappings, process->pid);
	for (struct mapping *at = process->mappings; at; at = at->next)
		if (at->doubted != CLOCK_NEVER)
			end(mappings, at, now);
}

void mappings_read_all(struct mappings *mappings, u64 blind)
{
	CLEANUP(closedir) DIR *proc = proc_is_ours() ? opendir("/proc") : NULL;
	u64 start = clock_ns(CLOCK_BOOTTIME);
	const struct dirent *entry;
	struct process *process;

	end_those_gone(mappings);
	map_for_each(process, &mappings->processes)
		check(mappings, process, blind);
	while (proc && (entry = readdir(proc))) {
		s32 pid = strtol(entry->d_name, NULL, 10);

		process = find(mappings, pid);
		if (pid && (!process || process->looked_at < start))
			read_process(mappings, pid);
	}
}
