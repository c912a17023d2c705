/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_REPACK_H
#define RUBATO_KMOD_REPACK_H

#include "common/bridge.h"
#include "kmod/core/bytes.h"

/* Checks a list of copies and merges those that adjoin. Returns the new count, or -EINVAL. */
int rubato_repack_prepare(struct rubato_copy *copies, unsigned int count);

/*
 * Turns one of the kernel's records into a payload of RUBATO_BRIDGE_PAYLOAD_MAX bytes at most.
 * Returns its size, or a negative value if it is too large or the list does not fit the record.
 */
int rubato_repack(u8 *payload, const u8 *record, u32 size, const struct rubato_copy *copies,
		  unsigned int count);

/* If the copies are all of plain bytes, gives their size and returns where they end; else U32_MAX. */
u32 rubato_repack_fixed(const struct rubato_copy *copies, unsigned int count, u32 *size);

#endif
