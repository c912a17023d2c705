/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_REGION_H
#define RUBATO_KMOD_REGION_H

#include "kmod/core/reserved.h"

/* The machine has one. It is mapped while a descriptor or a trace holds it. */
struct rubato_region {
	phys_addr_t start;
	size_t size;
	u8 *bytes;
	bool requested; /* among the kernel's resources */
	unsigned int holders;
};

void rubato_region_get(struct rubato_region *region);

/* Puts these bytes of it beyond the caches. In any context. */
void rubato_region_write_back(const void *start, size_t size);

#endif
