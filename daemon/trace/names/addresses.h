/* SPDX-License-Identifier: MIT */
/* Finds the kernel addresses in a packet's fields. Every recorded event passes through here. */
#ifndef RUBATO_NAMES_ADDRESSES_H
#define RUBATO_NAMES_ADDRESSES_H

#include <sys/uio.h>

#include "consumer/read/trace/trace.h"

#define ADDRESS_SLOT_BITS 10

/* Is told of each address at least once, and seldom again until `recent` is zeroed. */
struct address_listener {
	void (*found)(void *context, u64 address);
	void *context;
	u64 recent[1 << ADDRESS_SLOT_BITS];
};

struct address_finder;

/* *finder is NULL if no field is an address to name. The recording's types must outlive it. */
int address_finder_new(const struct recording *recording, struct address_finder **finder);
void address_finder_free(struct address_finder *finder);

/* It stops at a record that is unknown or cut short. */
void address_finder_search(const struct address_finder *finder, const struct iovec *packet,
			   struct address_listener *listener);

#endif
