/* SPDX-License-Identifier: MIT */
/*
 * Classes that describe a packed struct. Sizes and signs come from the compiler. So do `offset` and
 * `min_size`, which lets a test compare them with what schema_add_class() works out.
 */
#ifndef RUBATO_SCHEMA_LAYOUT_H
#define RUBATO_SCHEMA_LAYOUT_H

#include "consumer/base/cleanup.h"
#include "consumer/format/schema/schema.h"

#define LAYOUT_MEMBER(record, member) (((struct record *)0)->member)

/* clang-format off */
#define LAYOUT_IS_SIGNED(value) \
	_Generic(value, s8: true, s16: true, s32: true, s64: true, default: false)

#define LAYOUT_INTEGER(record, member, ...) LAYOUT_INTEGER_AS(#member, record, member, __VA_ARGS__)

#define LAYOUT_INTEGER_AS(field, record, member, ...) \
	{ .name = (field), .size = sizeof(LAYOUT_MEMBER(record, member)), \
	  .is_signed = LAYOUT_IS_SIGNED(LAYOUT_MEMBER(record, member)), \
	  .offset = offsetof(struct record, member), __VA_ARGS__ }

#define LAYOUT_STRING(record, member) \
	{ .name = #member, .type = SCHEMA_STRING, .offset = offsetof(struct record, member) }

#define LAYOUT_CHARS(record, member) \
	{ .name = #member, .type = SCHEMA_CHARS, .length = sizeof(LAYOUT_MEMBER(record, member)), \
	  .offset = offsetof(struct record, member) }

#define LAYOUT_COMM(comm, tid) { .name = (comm), .type = SCHEMA_COMM, .task = (tid) }

#define LAYOUT_FIELDS(record, list) \
	.fields = (list), .field_count = ARRAY_SIZE(list), .min_size = sizeof(struct record)

#define LAYOUT_TABLE(table, list) { .name = (table), .symbols = (list), .count = ARRAY_SIZE(list) }

/* A symbol for a single flag. */
#define LAYOUT_BIT(text, bit) { .name = (text), .value = (bit), .mask = (bit) }
/* clang-format on */

#endif
