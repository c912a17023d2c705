// SPDX-License-Identifier: MIT
#include "consumer/base/text/value.h"

#include <bsd/string.h>
#include <ctype.h>
#include <stdio.h>

#include "consumer/base/cleanup.h"

#define SPACES " \t\r\n"
#define DIGITS "0123456789"

struct unit {
	u64 scale;
	const char *names[6]; /* the first is the one shown */
};

static const struct unit size_units[] = {
	{ 1, { "B", "byte", "bytes" } },
	{ 1ULL << 10, { "KiB", "k", "kb", "ki" } },
	{ 1ULL << 20, { "MiB", "m", "mb", "mi" } },
	{ 1ULL << 30, { "GiB", "g", "gb", "gi" } },
	{ 1ULL << 40, { "TiB", "t", "tb", "ti" } },
	{ 0 },
};

static const struct unit time_units[] = {
	{ 1, { "ns", "nsec" } },
	{ 1000, { "us", "usec", "\u00b5s", "\u03bcs" } },
	{ 1000000, { "ms", "msec" } },
	{ NS_PER_SECOND, { "s", "sec", "secs", "second", "seconds" } },
	{ 60 * NS_PER_SECOND, { "min", "m", "mins", "minute", "minutes" } },
	{ 3600 * NS_PER_SECOND, { "h", "hr", "hrs", "hour", "hours" } },
	{ 86400 * NS_PER_SECOND, { "d", "day", "days" } },
	{ 604800 * NS_PER_SECOND, { "w", "week", "weeks" } },
	{ 0 },
};

static const struct unit frequency_units[] = {
	{ 1, { "kHz" } },
	{ 1000, { "MHz" } },
	{ 1000000, { "GHz" } },
	{ 0 },
};

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, SPACES);
}

static bool is_word(const char *text, size_t length, const char *word)
{
	return word && strlen(word) == length && !strncasecmp(text, word, length);
}

static u64 find_scale(const struct unit *units, const char *name, size_t length)
{
	for (; units->scale; units++)
		for (size_t i = 0; i < ARRAY_SIZE(units->names); i++)
			if (is_word(name, length, units->names[i]))
				return units->scale;
	return 0;
}

static int read_digits(const char *digits, size_t length, u64 *number)
{
	*number = 0;
	for (size_t i = 0; i < length; i++)
		if (__builtin_mul_overflow(*number, 10, number) ||
		    __builtin_add_overflow(*number, digits[i] - '0', number))
			return -ERANGE;
	return 0;
}

/* Reads a number and its unit, in integers so that 0.1s is exact. `bare` stands in for no unit. */
static int read_quantity(const char **text, const struct unit *units, u64 bare, u64 *value)
{
	const char *whole = *text, *fraction, *unit;
	size_t whole_length = strspn(whole, DIGITS), fraction_length, unit_length;
	u64 scale, part = 0;

	fraction = whole + whole_length + (whole[whole_length] == '.');
	fraction_length = strspn(fraction, DIGITS);
	unit = skip_spaces(fraction + fraction_length);
	unit_length = strcspn(unit, SPACES DIGITS ".");
	*text = skip_spaces(unit + unit_length);
	scale = unit_length ? find_scale(units, unit, unit_length) : **text ? 0 : bare;
	if (!scale || whole_length + fraction_length == 0)
		return -EINVAL;

	while (fraction_length--)
		part = (part + (fraction[fraction_length] - '0') * scale) / 10;
	if (read_digits(whole, whole_length, value) ||
	    __builtin_mul_overflow(*value, scale, value) ||
	    __builtin_add_overflow(*value, part, value))
		return -ERANGE;
	return 0;
}

static int refuse(const char *text, int code, const char *kind, const char *examples,
		  struct error *error)
{
	if (code == -ERANGE)
		return error_usage(error, "'%s' is too large", text);
	error_usage(error, "'%s' is not %s", text, kind);
	return error_remedy(error, "write it like %s", examples);
}

int value_parse_number(const char *text, u64 *number, struct error *error)
{
	const char *digits = skip_spaces(text);
	size_t length = strspn(digits, DIGITS);
	u64 value;
	int ret = read_digits(digits, length, &value);

	if (!length || *skip_spaces(digits + length))
		ret = -EINVAL;
	if (ret)
		return refuse(text, ret, "a whole number", "8 or 1000", error);
	*number = value;
	return 0;
}

int value_parse_size(const char *text, u64 *bytes, struct error *error)
{
	const char *rest = skip_spaces(text);
	u64 value;
	int ret = read_quantity(&rest, size_units, 1, &value);

	if (ret || *rest)
		return refuse(text, ret, "a size", "512K, 64M or 1.5GiB", error);
	*bytes = value;
	return 0;
}

int value_parse_frequency(const char *text, u64 *khz, struct error *error)
{
	const char *rest = skip_spaces(text);
	u64 value;
	int ret = read_quantity(&rest, frequency_units, 0, &value);

	if (ret || *rest)
		return refuse(text, ret, "a frequency", "800MHz or 2.4GHz", error);
	*khz = value;
	return 0;
}

int value_parse_time(const char *text, u64 *ns, struct error *error)
{
	const char *rest = skip_spaces(text);
	u64 total = 0, bare = NS_PER_SECOND, value;

	do {
		int ret = read_quantity(&rest, time_units, bare, &value);

		if (!ret && (__builtin_add_overflow(total, value, &total) || (s64)total < 0))
			ret = -ERANGE;
		if (ret)
			return refuse(text, ret, "a length of time", "200ms, 1.5s, 10min or 2h",
				      error);
		bare = 0; /* "1h30" could mean minutes or seconds */
	} while (*rest);
	*ns = total;
	return 0;
}

static int find_choice(const char *text, const char *const *choices)
{
	const char *word = skip_spaces(text);
	size_t length = strlen(word);

	while (length && isspace((unsigned char)word[length - 1]))
		length--;
	for (int i = 0; choices[i]; i++)
		if (is_word(word, length, choices[i]))
			return i;
	return -1;
}

int value_parse_bool(const char *text, bool *value, struct error *error)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off",
					     "on", "0",	  "1",	   NULL };
	int found = find_choice(text, words);

	if (found < 0)
		return error_usage(error, "'%s' is neither yes nor no", text);
	*value = found % 2;
	return 0;
}

int value_parse_choice(const char *text, const char *const *choices, int *index,
		       struct error *error)
{
	char list[sizeof(error->remedy)] = "";
	int found = find_choice(text, choices);

	if (found >= 0) {
		*index = found;
		return 0;
	}
	for (int i = 0; choices[i]; i++) {
		if (i)
			strlcat(list, choices[i + 1] ? ", " : " or ", sizeof(list));
		strlcat(list, choices[i], sizeof(list));
	}
	error_usage(error, "'%s' is not one of the choices", text);
	return error_remedy(error, "choose %s", list);
}

int value_check_quotes(const char *text, struct error *error)
{
	static const char *const quotes[] = { "\u201c", "\u201d", "\u201e", "\u2018", "\u00ab" };

	for (size_t i = 0; i < ARRAY_SIZE(quotes); i++) {
		if (strncmp(text, quotes[i], strlen(quotes[i])))
			continue;
		error_usage(error, "%.80s is in a word processor's quotes", text);
		return error_remedy(error, "use \" or ', or no quotes");
	}
	return 0;
}

static struct value_text format_quantity(u64 value, const struct unit *unit)
{
	struct value_text out;

	while (unit[1].scale && value >= unit[1].scale)
		unit++;
	snprintf(out.text, sizeof(out.text), "%.*f %s", value % unit->scale ? 1 : 0,
		 (double)value / unit->scale, unit->names[0]);
	return out;
}

struct value_text value_size(u64 bytes)
{
	return format_quantity(bytes, size_units);
}

struct value_text value_time(u64 ns)
{
	return format_quantity(ns, time_units);
}

struct value_text value_count(u64 count)
{
	struct value_text out = { 0 };
	char digits[24], *to = out.text;
	int length = snprintf(digits, sizeof(digits), "%llu", (unsigned long long)count);

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*to++ = ',';
		*to++ = digits[i];
	}
	return out;
}
