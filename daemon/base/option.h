/* SPDX-License-Identifier: MIT */
/*
 * Tables of options. One table serves the command line, --help, configuration keys and the
 * control protocol. An option stores its value in a field of a zeroed struct, its settings.
 */
#ifndef RUBATO_BASE_OPTION_H
#define RUBATO_BASE_OPTION_H

#include <stddef.h>
#include <stdio.h>

#include "consumer/base/error.h"

struct option_spec;

struct option_type {
	int (*parse)(const struct option_spec *option, const char *text, void *field,
		     struct error *error);
	void (*release)(void *field); /* optional */
	/* Writes the field's value number `index` as parse() takes it. False if there is none. */
	bool (*format)(const struct option_spec *option, const void *field, size_t index,
		       FILE *out);
};

/* A table ends with an entry that has no name. */
struct option_spec {
	const char *name;
	char letter; /* or 0 */
	const char *value; /* as --help calls it; NULL if it takes none, and is then given "yes" */
	const struct option_type *type;
	size_t offset; /* of its field */
	const char *help;
	const char *const *choices; /* for option_choice; ends with NULL */
	/* Whether the daemon takes this value from root alone: it would open, run or probe it. */
	bool (*needs_root)(const char *value);
};

bool option_root_always(const char *value);

struct option_strings {
	char **items;
	size_t count;
};

/* The types, and their fields. The last two add up when repeated; otherwise the last one wins. */
extern const struct option_type option_flag; /* bool */
extern const struct option_type option_string; /* char *, never empty */
extern const struct option_type option_number; /* u64 */
extern const struct option_type option_threads; /* u64, as many as a pool can have */
extern const struct option_type option_size; /* u64 bytes, above zero */
extern const struct option_type option_time; /* u64 nanoseconds, above zero */
extern const struct option_type option_choice; /* int: the index */
extern const struct option_type option_cpus; /* struct cpu_list */
extern const struct option_type option_list; /* struct option_strings, each as it was given */

/* Ignores letter case, and takes '_' for '-'. */
const struct option_spec *option_find(const struct option_spec *table, const char *name);
int option_set(const struct option_spec *option, void *settings, const char *text,
	       struct error *error);
void option_release(const struct option_spec *table, void *settings);

/*
 * The options that are set, in the table's order, each as "name=value" and a NUL. Settings that
 * mean the same give the same bytes. The caller frees *packed.
 */
int option_pack(const struct option_spec *table, const void *settings, char **packed, size_t *size,
		struct error *error);
int option_unpack(const struct option_spec *table, void *settings, const char *packed, size_t size,
		  struct error *error);

#endif
