/* SPDX-License-Identifier: MIT */
/*
 * What the page asks, each as members of the open JSON object. The server answers as it is asked. A
 * file holds one answer to each question, for the whole trace.
 */
#ifndef RUBATO_ANSWER_ANSWER_H
#define RUBATO_ANSWER_ANSWER_H

#include "consumer/present/page/answer/data.h"

/* The tracks that get rows: the machine's, and then the tasks', the busiest first. */
struct cast {
	struct track **tracks;
	size_t count;
	size_t tasks_left_out;
};

/* Of the tasks at most so many, besides those of the findings. The report may be NULL. */
int cast_choose(const struct timeline *timeline, const struct report *report, size_t tasks,
		struct cast *cast);

static inline void cleanup_cast(struct cast *cast)
{
	free(cast->tracks);
}

/* Which slices to give. Starts zeroed, under CLEANUP(detail). */
struct detail {
	u64 from;
	u64 to;
	bool has_zones; /* and a limit to the labels of each tier */
	struct gaps zones[TIER_REST];
	u64 grains[POOLS][TIERS];
};

/* As much of the whole timeline as fits a file, and the most around the findings. */
int detail_fit(struct detail *detail, struct timeline *timeline, const struct cast *cast,
	       const struct report *report);

static inline void cleanup_detail(struct detail *detail)
{
	for (enum tier tier = 0; tier < TIER_REST; tier++)
		free(detail->zones[tier].items);
}

/* The caller fills in what takes the slices. */
static inline struct walk detail_walk(const struct detail *detail, enum pool pool)
{
	struct walk walk = { detail->from, detail->to, detail->has_zones ? detail->zones : NULL };

	memcpy(walk.grains, detail->grains[pool], sizeof(walk.grains));
	return walk;
}

/* A stretch whose events are wanted, as far as so many bytes go. */
struct excerpt {
	u64 from;
	u64 to;
	size_t bytes;
};

/* All that the page needs to start. The report may be NULL. Tables get at most so many rows. */
void answer_outline(struct data *data, const char *title, const struct report *report,
		    const struct cast *cast, size_t rows);
void answer_report(struct data *data, const struct report *report, const struct cast *cast,
		   size_t rows);
void answer_views(struct data *data, const struct report *report, size_t rows);
void answer_slices(struct data *data, const struct cast *cast, const struct detail *detail);
void answer_events(struct data *data, const struct rubato_trace *trace,
		   const struct excerpt *excerpts, size_t count);

/* These three need a timeline that is complete. */
void answer_flame(struct data *data);
/* What each path weighed in that stretch. */
void answer_sums(struct data *data, u64 from, u64 to);
/* From which a file's page works out the same. */
void answer_weighings(struct data *data);

#endif
