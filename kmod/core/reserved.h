/* SPDX-License-Identifier: GPL-2.0-only */
/* What the core asks of reserved/. Without that folder no region can be claimed. */
#ifndef RUBATO_KMOD_RESERVED_H
#define RUBATO_KMOD_RESERVED_H

#include "common/reserved.h"
#include "kmod/core/trace.h"

struct rubato_kept_ring;
struct rubato_region;

/* Each call below stands behind this, so that the compiler drops it with the folder. */
#ifdef RUBATO_HAS_RESERVED
#define rubato_is_reserved(pointer) (!!(pointer))
#else
#define rubato_is_reserved(pointer) false
#endif

/* Sets *region, unless it fails or answers with a refusal. */
int rubato_region_claim(struct rubato_claim_reserved *claim, struct rubato_region **region);
void rubato_region_put(struct rubato_region *region);
int rubato_region_read(const struct rubato_region *region, void __user *copy);
void rubato_region_clear(struct rubato_region *region);

/* Sets trace->reserved, with room for the rings of the CPUs that are present. */
int rubato_reserved_begin(struct rubato_trace *trace, struct rubato_region *region,
			  const struct cpumask *cpus);
/* Once its rings are freed. */
void rubato_reserved_end(struct rubato_trace *trace);
/* A zeroed ring that has its `pages` and `kept`, or NULL for a CPU that came later. */
struct rubato_cpu_ring *rubato_reserved_ring(struct rubato_trace *trace, unsigned int cpu,
					     enum rubato_channel channel);
/* With trace->lock held. */
int rubato_reserved_set_schema(struct rubato_trace *trace, const struct rubato_kept_blob *schema);

/* Sums what a ring has committed, and writes it back from the caches. In any context. */
void rubato_checkpoint(struct rubato_kept_ring *kept);

#endif
