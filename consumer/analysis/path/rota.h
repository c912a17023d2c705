/* SPDX-License-Identifier: MIT */
/* Who has lately had each CPU, and so what kept a task that was ready from running. */
#ifndef RUBATO_PATH_ROTA_H
#define RUBATO_PATH_ROTA_H

#include "consumer/analysis/path/cause.h"
#include "consumer/analysis/path/spot.h"

#define KNOWN_CGROUPS 61

struct rota {
	/* Optional: the last moment to examine the waits for that CPU from before then. */
	void (*before_drop)(void *context, u32 cpu, u64 time);
	void *context;

	struct model *model;
	struct place place;
	bool has_samples;
	u32 examinations;
	struct known_cgroup {
		u64 id;
		const char *path; /* NULL for the root */
		const struct quota *quota;
	} cgroups[KNOWN_CGROUPS];
};

enum hindrance_kind {
	HINDRANCE_UNKNOWN,
	HINDRANCE_TASK,
	HINDRANCE_INTERRUPT,
	HINDRANCE_IDLE,
	HINDRANCE_QUOTA,
	HINDRANCE_REAL_TIME_LIMIT,
	HINDRANCE_FAIR_SERVER,
	HINDRANCE_DEADLINE
};

/* What a CPU did instead of running a task that was ready. */
struct hindrance {
	bool examined; /* or else only `kind` is set */
	u8 kind;
	bool partly_examined;
	bool may_be_quota;
	bool blocker_of_kernel;
	s16 blocker_prio;
	u32 blockers;
	struct who blocker;
	struct winner winner; /* among the functions that it ran */
	const struct interrupt *interrupt;
	u64 hindered_ns; /* by that task or interrupt, or idle */
	u64 examined_ns;
	const char *cgroup;
	const struct quota *quota;
};

void rota_listen(struct rota *rota, struct model *model);
void rota_release(struct rota *rota);
void rota_add_sample(struct rota *rota, const struct event *sample, const struct spot *spot);

/* It takes time for each switch within the wait, and so is put off while it can be. */
void hindrance_find(struct rota *rota, const struct wait *wait, u64 cgroup_id,
		    struct hindrance *found);
/* For a wait that has just ended. It tries harder if the task may have been throttled. */
void hindrance_find_if_quick(struct rota *rota, const struct wait *wait, struct hindrance *found);
enum cause hindrance_cause(const struct hindrance *hindrance);

#endif
