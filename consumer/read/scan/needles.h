/* SPDX-License-Identifier: MIT */
/* What to search for and where, as people type it. */
#ifndef RUBATO_SCAN_NEEDLES_H
#define RUBATO_SCAN_NEEDLES_H

#include "consumer/base/error.h"
#include "consumer/read/scan/scanner.h"

/* How to take every value. */
struct value_form {
	u64 width; /* in bits; 0 for 32 if the value is written to fit, and else 64 */
	const char *mask; /* or NULL */
	bool aligned;
};

int needle_parse_value(const char *text, const struct value_form *form, struct needle *needle,
		       struct error *error);
/* Borrows the text. */
int needle_parse_string(const char *text, struct needle *needle, struct error *error);

struct address_range {
	u64 start;
	u64 end; /* the first address after it */
};

/* START-END, where either may be left out, or START+SIZE. */
int address_range_parse(const char *text, struct address_range *range, struct error *error);

#endif
