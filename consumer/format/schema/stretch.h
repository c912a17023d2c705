/* SPDX-License-Identifier: MIT */
/* A stretch in which a trace may lack events, and the words for it. */
#ifndef RUBATO_SCHEMA_STRETCH_H
#define RUBATO_SCHEMA_STRETCH_H

#include "common/incomplete.h"
#include "consumer/base/text/json_write.h"
#include "consumer/format/schema/schema.h"

struct stretch {
	u64 since;
	u64 until; /* UINT64_MAX if it has not ended yet */
	int cpu; /* or RUBATO_ANY_CPU */
	const char *event; /* a class's name, which needs no escaping; NULL for several */
	u8 cause; /* a later release may have more than enum rubato_cause */
	bool counted;
};

struct stretch_text {
	char text[SCHEMA_NAME_MAX + 256];
};

extern const struct schema_table stretch_causes;

const char *stretch_cause_name(const struct stretch *stretch);

/* What is missing and why, with no times and no full stop. */
struct stretch_text stretch_sentence(const struct stretch *stretch);
/* Into an open object: the keys of one, or the key "incomplete" with a list of them. */
void stretch_write_members(struct json *json, const struct stretch *stretch);
void stretch_write_list(struct json *json, const struct stretch *stretches, size_t count);

/* Makes `all` span `other` too. */
void stretch_widen(struct stretch *all, const struct stretch *other);

#endif
