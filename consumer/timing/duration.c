// SPDX-License-Identifier: MIT
#include "consumer/timing/duration.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <strings.h>

#define BLANKS " \t\r\n"
#define DIGITS "0123456789"

static const struct {
	u64 ns;
	const char *names[8];
} units[] = {
	{ 1, { "ns", "nsec", "nanosecond", "nanoseconds" } },
	{ 1000, { "us", "\u00b5s", "\u03bcs", "usec", "microsecond", "microseconds" } },
	{ 1000000, { "ms", "msec", "millisecond", "milliseconds" } },
	{ NS_PER_SECOND, { "s", "sec", "secs", "second", "seconds" } },
	{ 60 * NS_PER_SECOND, { "m", "min", "mins", "minute", "minutes" } },
	{ 3600 * NS_PER_SECOND, { "h", "hr", "hrs", "hour", "hours" } },
	{ 86400 * NS_PER_SECOND, { "d", "day", "days" } },
	{ 604800 * NS_PER_SECOND, { "w", "week", "weeks" } },
};

static u64 find_unit(const char *name, size_t length)
{
	for (size_t i = 0; i < sizeof(units) / sizeof(*units); i++) {
		for (const char *const *known = units[i].names; *known; known++) {
			if (strlen(*known) == length && !strncasecmp(*known, name, length))
				return units[i].ns;
		}
	}
	return 0;
}

/* One number and its unit, which only a number that stands alone may lack. */
static int parse_term(const char **text, bool first, u64 *ns)
{
	const char *number = *text, *fraction = number + strspn(number, DIGITS), *name;
	size_t whole_digits = fraction - number, places = 0, length;
	u64 unit, part = 0;

	if (*fraction == '.' || *fraction == ',') {
		places = strspn(++fraction, DIGITS);
		if (fraction[-1] == ',' && places == 3 && whole_digits <= 3 && *number != '0')
			return -EDOM;
	}
	name = fraction + places + strspn(fraction + places, BLANKS);
	length = strcspn(name, DIGITS BLANKS ".");
	unit = first && !*name ? NS_PER_SECOND : find_unit(name, length);
	if (!unit || (!whole_digits && !places))
		return -EINVAL;

	while (places--)
		part = (part + (fraction[places] - '0') * unit) / 10;
	if (__builtin_mul_overflow(strtoull(number, NULL, 10), unit, ns) || *ns > INT64_MAX)
		return -ERANGE;
	*ns += part;
	*text = name + length + strspn(name + length, BLANKS);
	return 0;
}

int duration_parse(const char *text, u64 *ns)
{
	bool first = true;
	u64 total = 0;

	text += strspn(text, BLANKS);
	do {
		u64 term;
		int error = parse_term(&text, first, &term);

		if (error)
			return error;
		if (__builtin_add_overflow(total, term, &total) || total > INT64_MAX)
			return -ERANGE;
		first = false;
	} while (*text);
	*ns = total;
	return 0;
}
