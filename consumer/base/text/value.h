/* SPDX-License-Identifier: MIT */
/*
 * Values as people type and read them. Parsing ignores letter case and the spaces around a value
 * or before its unit, and fails with a usage error.
 */
#ifndef RUBATO_TEXT_VALUE_H
#define RUBATO_TEXT_VALUE_H

#include "common/types.h"
#include "consumer/base/clock.h"
#include "consumer/base/error.h"

/* Decimal digits. */
int value_parse_number(const char *text, u64 *number, struct error *error);
/* 4096, 64k, 1.5M, 64MB, 64MiB: every unit is a power of 1024. */
int value_parse_size(const char *text, u64 *bytes, struct error *error);
/* 800MHz, 2.4GHz, 600000kHz. It needs its unit. */
int value_parse_frequency(const char *text, u64 *khz, struct error *error);
/* 200ms, 1.5s, 5m, 5min, 1h30m, 7d. A bare number is seconds. */
int value_parse_time(const char *text, u64 *ns, struct error *error);
/* yes, true, on, 1 and their opposites. */
int value_parse_bool(const char *text, bool *value, struct error *error);
/* `choices` ends with NULL. */
int value_parse_choice(const char *text, const char *const *choices, int *index,
		       struct error *error);
/* Refuses text that opens with a curly quote, which would be taken for part of it. */
int value_check_quotes(const char *text, struct error *error);

/* Returned by value, for use as an argument: printf("%s", value_size(bytes).text). */
struct value_text {
	char text[40];
};

/* Rounded for reading: "1.5 MiB", "200 ms", "1,234,567". */
struct value_text value_size(u64 bytes);
struct value_text value_time(u64 ns);
struct value_text value_count(u64 count);

#endif
