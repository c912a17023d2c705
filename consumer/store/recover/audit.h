/* SPDX-License-Identifier: MIT */
/* Finds how much of one ring in reserved RAM is sound. */
#ifndef RUBATO_RECOVER_AUDIT_H
#define RUBATO_RECOVER_AUDIT_H

#include "common/reserved.h"
#include "consumer/store/recover/salvage.h"

/* Starts zeroed. */
struct audit {
	struct stopped_ring ring; /* for salvage_ring(), after audit_decide() */
	enum rubato_sum_kind sum_kind;
	const u8 *data;
	const struct rubato_checklist *checklist;
	const struct rubato_ring_state *found; /* nothing vouches for it */
	u32 subbuf_size;
	bool *usable; /* for each sub-buffer */

	/* The ring at its newest sound check; and at its end, unless it is flawed. */
	struct rubato_ring_state checked;
	struct rubato_ring_state whole;
	const struct rubato_ring_state *chosen;
	u64 unchecked; /* the events between the two, or 0 if that is not known */
	bool flawed; /* something is not as the module left it */
};

/* EBADMSG: the ring does not lie within the image. */
int audit_ring(struct audit *audit, const u8 *image, const struct rubato_manifest *manifest,
	       const struct rubato_manifest_ring *place, const struct recording *recording);

/* Keeps the unchecked events, or counts them as lost. */
void audit_decide(struct audit *audit, bool keeps_unchecked);

void audit_release(struct audit *audit);

#endif
