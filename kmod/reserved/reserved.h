/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_RESERVED_RESERVED_H
#define RUBATO_KMOD_RESERVED_RESERVED_H

#include "kmod/reserved/checkpoint.h"
#include "kmod/reserved/region.h"

/* A trace's place in the region. */
struct rubato_reserved {
	struct rubato_region *region;
	struct rubato_kept_ring *kept; /* one for each of `rings` */
	u32 edition;
	size_t blocks; /* that each copy of the manifest has */
	struct rubato_manifest manifest;
	struct rubato_manifest_ring rings[];
};

/* Ends its checkpoints, if they have begun. */
void rubato_guard_stop(struct rubato_reserved *reserved);

#endif
