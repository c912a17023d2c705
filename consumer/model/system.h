/* SPDX-License-Identifier: MIT */
/* What the recorder found out about the machine, besides events: see docs/format.md. */
#ifndef RUBATO_MODEL_SYSTEM_H
#define RUBATO_MODEL_SYSTEM_H

#include "consumer/base/map.h"
#include "consumer/format/source.h"

struct quota {
	const char *cgroup;
	u64 quota_ns;
	u64 period_ns;
};

/* A side file, which may list open descriptors. */
struct listing {
	struct source *source;
	const char *path;
	u64 start; /* it was taken between these times */
	u64 end;
};

struct system {
	struct map disks; /* names, by device */
	struct map idle_names; /* by CPU and state */
	struct map quotas; /* by cgroup */
	bool knows_command;
	s32 command; /* the pid of what `rubato record` ran, or 0 */
	struct listing *listings; /* by their ends */
	size_t listing_count;
	size_t listings_done;
	u64 listing_due; /* none of the rest ends earlier */
};

#define SYSTEM_NUMBERS_MAX 3

/* A word, numbers, and perhaps a text. */
struct system_line {
	const char *word;
	u64 numbers[SYSTEM_NUMBERS_MAX];
	const char *text;
};

typedef void system_taker(void *self, const struct system_line *line);

struct actor;
struct model;
struct task;

/* A file that is missing or damaged only leaves things unnamed. */
void system_read(struct model *model);
void system_release(struct system *system);
/* Reads the files again, for those facts that only one listener needs. */
void system_each_fact(const struct model *model, system_taker *take, void *self);
/* The tightest on that cgroup or above it, or NULL. */
const struct quota *system_quota(const struct system *system, const char *cgroup);
/* Its name, or else its numbers. */
const char *system_disk_name(struct model *model, u32 device);
/* Of an idle state, or NULL. */
const char *system_idle_name(const struct system *system, u32 cpu, u32 state);
/* Whether the actor, which is about to be named as `task`, is the command that was recorded. */
bool system_finds_command(struct model *model, const struct actor *actor, const struct task *task);
/* For system_reach() alone. */
void system_apply_listings(struct model *model, u64 time);

/* Takes in the descriptors of the listings that ended by then. */
static inline void system_reach(struct model *model, const struct system *system, u64 time)
{
	if (unlikely(time >= system->listing_due))
		system_apply_listings(model, time);
}

#endif
