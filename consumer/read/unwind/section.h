/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_UNWIND_SECTION_H
#define RUBATO_UNWIND_SECTION_H

#include "common/types.h"

/* A section of a file, in memory. It is empty if the file has none. */
struct unwind_section {
	u8 *bytes;
	u32 size;
	u64 address;
};

#endif
