/* SPDX-License-Identifier: MIT */
/* Rules from 32-bit ARM's unwind index, which libdw does not read. They hold outside prologues only. */
#ifndef RUBATO_UNWIND_EXIDX_H
#define RUBATO_UNWIND_EXIDX_H

#include "consumer/read/unwind/rule.h"
#include "consumer/read/unwind/section.h"

struct exidx {
	struct unwind_section index; /* .ARM.exidx */
	struct unwind_section table; /* .ARM.extab */
};

/* Leaves the rule's kind unknown if there is none. */
void exidx_rule(const struct exidx *exidx, u32 address, struct frame_rule *rule);

#endif
