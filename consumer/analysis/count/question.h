/* SPDX-License-Identifier: MIT */
/* What is to be counted by what, and where each class of events has those fields. */
#ifndef RUBATO_COUNT_QUESTION_H
#define RUBATO_COUNT_QUESTION_H

#include "consumer/base/text/outbuf.h"
#include "consumer/read/item/selection.h"

#define QUESTION_FIELDS_MAX 16

/* A field as the user named it. */
struct term {
	char typed[SCHEMA_NAME_MAX + 32]; /* after question_check(), in the trace's letter case */
	char name[SCHEMA_NAME_MAX + 1]; /* without a prefix or an index */
	bool only_context;
	bool only_own;
	int element; /* of an array, or -1 */
	bool is_own; /* after question_check(): some selected event has such a field */
};

/* Writes one field of an event as `print` would: in JSON, or for a person. */
typedef void field_speller(struct outbuf *output, const struct rubato_item *event, u32 field,
			   bool json);

/* Starts zeroed, but for `spell`. */
struct question {
	field_speller *spell;
	struct term by[QUESTION_FIELDS_MAX];
	size_t by_count;
	struct term of;
	bool has_of;
	u64 every_ns; /* or 0 */
	u64 origin; /* of the intervals */

	/* Set by question_check(). */
	bool of_is_time;
	bool of_has_errors;
	bool needs_paths;
};

/* Commas or white space separate the names. */
int question_add_by(struct question *question, const char *list, struct error *error);
int question_set_of(struct question *question, const char *text, struct error *error);
/* Refuses a field that none of the selected events has, and names the nearest. */
int question_check(struct question *question, const struct rubato_trace *trace,
		   const struct rubato_selection *selection, struct error *error);

enum term_source {
	TERM_CPU,
	TERM_TID,
	TERM_PID,
	TERM_COMM,
	TERM_CGROUP,
	TERM_EVENT,
	TERM_PATH,
	TERM_STACK,
	TERM_FUNCTION,
	TERM_FIELD,
	TERM_ABSENT
};

struct term_place {
	enum term_source source;
	u32 field; /* with TERM_FIELD */
	int element;
};

struct term_place term_find(const struct term *term, const struct schema_class *class);
/* What it is in an event that has no field of its name. */
enum term_source term_context(const struct term *term);
/* Whether any field of --by is that. */
bool question_names(const struct question *question, enum term_source source);
bool term_is_integer(struct term_place place, const struct schema_class *class);

#endif
