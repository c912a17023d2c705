/* SPDX-License-Identifier: MIT */
/* Rules from .eh_frame, through libdw. */
#ifndef RUBATO_UNWIND_CFI_H
#define RUBATO_UNWIND_CFI_H

#include "consumer/base/map.h"
#include "consumer/read/unwind/entries.h"
#include "consumer/read/unwind/rule.h"

/* Starts zeroed, but for the first two. */
struct cfi {
	u16 machine;
	struct entries entries;
	struct map expressions; /* each distinct list of operations, as a key */
	size_t expression_bytes;
};

void cfi_release(struct cfi *cfi);

/* Leaves the rule's kind unknown if there is none. Its operations live as long as `cfi`. */
void cfi_rule(struct cfi *cfi, u64 address, struct frame_rule *rule);

#endif
