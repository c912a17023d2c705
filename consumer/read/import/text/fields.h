/* SPDX-License-Identifier: MIT */
/* The fields of one line, as its text is taken apart. */
#ifndef RUBATO_TEXT_FIELDS_H
#define RUBATO_TEXT_FIELDS_H

#include "consumer/read/import/named/named.h"

#define FIELD_NAME_MAX 63

enum field_kind {
	FIELD_SIGNED,
	FIELD_UNSIGNED,
	FIELD_HEX,
	FIELD_DEVICE,
	FIELD_TEXT,
	FIELD_IPV4,
	FIELD_IPV6,
	FIELD_ARGUMENTS /* a syscall's six */
};

struct text_fields {
	const char *group;
	const char *event;
	bool is_old_kernel; /* its numbers for tasks' states are those from before Linux 4.14 */
	u32 count;
	struct {
		const char *name;
		u8 length;
		u8 kind;
		u64 bytes[RUBATO_SYSCALL_ARGUMENTS]; /* of an array */
	} at[NAMED_FIELDS_MAX];
	struct named_value *values;
};

/* The caller has seen to it that there is room. */
static inline void fields_add(struct text_fields *fields, const char *name, size_t length,
			      enum field_kind kind, struct named_value value)
{
	fields->at[fields->count].name = name;
	fields->at[fields->count].length = MIN(length, FIELD_NAME_MAX);
	fields->at[fields->count].kind = kind;
	fields->values[fields->count++] = value;
}

/* Reads a body of "key=value" pairs. What is before the first, or all, is the field `text`. */
void pairs_read(struct text_fields *fields, const char *body);
/* Reads "fd: 3, buf: 7f00" up to the end or a bracket. Returns false if it is not like that. */
bool pairs_read_arguments(struct text_fields *fields, const char *body);

/* An IP address, into 16 bytes that the value then points to. */
bool address_read(const char *text, size_t length, void *bytes, enum field_kind *kind,
		  struct named_value *value);
/* From letters or a number, as Rubato stores it. */
u64 state_read(const struct text_fields *fields, const char *text, size_t length);

/* The ways in which this event is printed, if it has other than pairs: a list that ends in NULL. */
const char *const *forms_find(const char *event);
/* Whether the whole body has this form. If not, it adds no fields. */
bool form_read(struct text_fields *fields, const char *form, const char *body);

#endif
