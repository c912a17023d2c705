/* SPDX-License-Identifier: MIT */
/* What an event's print format says about each of its fields. */
#ifndef RUBATO_KERNEL_HINTS_H
#define RUBATO_KERNEL_HINTS_H

#include "consumer/format/kernel/format_file.h"

struct hint {
	enum schema_display display;
	bool as_text; /* it is printed with %s */
	bool as_bytes; /* it is dumped, or printed as a network address */
	const struct tep_print_flag_sym *symbols; /* for SCHEMA_ENUM and SCHEMA_FLAGS */
	u64 mask; /* of the bits that SCHEMA_ENUM is about; 0 for all */
};

struct hint hint_for(const struct tep_format_field *field);

#endif
