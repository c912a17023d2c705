/* SPDX-License-Identifier: MIT */
/* What tracefs does not spell out: enum constants, strings by address, and functions' results. */
#ifndef RUBATO_DAEMON_EVENTS_CONSTANTS_H
#define RUBATO_DAEMON_EVENTS_CONSTANTS_H

#include "consumer/format/kernel/format_file.h"

/* Starts zeroed but for the first two. Each kind is read when it is first needed. */
struct constants {
	int events; /* tracefs's folder */
	const char *btf_path;

	bool has_btf;
	char *btf;
	const char *names; /* within it */
	size_t names_size;
	const struct btf_type **types; /* by id, from 1 */
	size_t type_count;
	struct schema_symbol *enums; /* by name */
	size_t enum_count;

	bool has_strings;
	char *formats;
	struct schema_symbol *strings;
	size_t string_count;
};

#define CONSTANTS_BTF_PATH "/sys/kernel/btf/vmlinux"

struct kernel_words constants_words(struct constants *constants);

/* The bytes in a kernel function's result; 0 if it is unknown, or no integer. */
int constants_result_size(struct constants *constants, const char *function, bool *is_signed);

void constants_clear(struct constants *constants);

#endif
