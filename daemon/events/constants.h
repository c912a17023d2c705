/* SPDX-License-Identifier: MIT */
/* What print formats refer to and do not spell out: enum constants, and strings by address. */
#ifndef RUBATO_DAEMON_EVENTS_CONSTANTS_H
#define RUBATO_DAEMON_EVENTS_CONSTANTS_H

#include "consumer/schema/schema.h"

/* Starts zeroed but for the first two. Each kind is read when it is first needed. */
struct constants {
	int events; /* tracefs's folder */
	const char *btf_path;

	bool has_enums;
	char *btf;
	struct schema_symbol *enums; /* by name */
	size_t enum_count;

	bool has_strings;
	char *formats;
	struct schema_symbol *strings;
	size_t string_count;
};

#define CONSTANTS_BTF_PATH "/sys/kernel/btf/vmlinux"

/*
 * Copies a format file, with numbers for the enum constants in its lists of symbols. The caller
 * frees the result, which is NULL if memory is short.
 */
char *constants_expand(struct constants *constants, const char *format);

/* The strings that events may store by address. */
const struct schema_symbol *constants_strings(struct constants *constants, u32 *count);

void constants_clear(struct constants *constants);

#endif
