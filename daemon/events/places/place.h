/* SPDX-License-Identifier: MIT */
/* Where a dynamic probe goes. `pattern` is always one that pattern_probe_kind() knows. */
#ifndef RUBATO_PLACES_PLACE_H
#define RUBATO_PLACES_PLACE_H

#include "common/types.h"
#include "consumer/base/error.h"
#include "consumer/format/schema/pattern.h"

#define PROBE_PLACES_MAX 1024
#define PROBE_VALUES_MAX 12
/* What an exit calls its return address, as the kernel keeps __probe_ret_ip for itself. */
#define PROBE_RETURN_ADDRESS "rubato_ret_ip"

enum probe_moment {
	PROBE_AT_INSTRUCTION,
	PROBE_AT_EXIT, /* an instruction that returns */
	PROBE_AFTER_RETURN, /* the kernel replaces the return address, which is on top here */
};

struct probe_place {
	char event[PATTERN_MAX + 1];
	char where[PATTERN_MAX + 64]; /* as tracefs takes it */
	char *arguments; /* the same, each after a space */
	enum probe_moment moment;
	bool wants_result; /* it needs the field ret, which `arguments` lacks */
	struct probe_value {
		u8 size; /* 0 if it is absent */
		bool is_signed;
	} values[PROBE_VALUES_MAX]; /* a USDT probe's own arguments */
};

struct probe_places {
	struct probe_place *items;
	size_t count;
	int file; /* the descriptor that `where` names, or -1 */
	char remarks[480]; /* for the user; may be empty */
};

/* Looks at the text alone. */
int probe_place_check(const char *pattern, struct error *error);

/*
 * Refuses a place where a probe would count wrongly, or harm its program. `to_record`: without it,
 * the file may be another machine's. `*kallsyms` starts as NULL, and keeps the kernel's names for
 * the next probe. The caller frees it and clears `places`, even after a failure.
 */
int probe_places_find(const char *pattern, bool to_record, char **kallsyms,
		      struct probe_places *places, struct error *error);
void probe_places_clear(struct probe_places *places);

/* Fails if the kernel has no such function as the kprobe's. `kallsyms` is from the above. */
int probe_place_check_function(const char *pattern, const char *kallsyms, struct error *error);

#endif
