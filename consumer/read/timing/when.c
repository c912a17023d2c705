// SPDX-License-Identifier: MIT
#include "consumer/read/timing/when.h"

#include <stdint.h>
#include <stdio.h>

#include "consumer/base/text/value.h"
#include "consumer/read/timing/date.h"

#define WHEN_MAX 256
#define DIGITS "0123456789"
#define PADDING " \t\r\n[]" /* the kernel's log puts times in brackets */
#define MINUS_SIGN "\u2212"

/* No machine has been up for so many seconds, so a bare number this large means something else. */
#define UPTIME_MAX 300000000

const char when_needs_clock[] = "the wall clock is unknown";

static const char too_large[] =
	"too many seconds since boot; for nanoseconds add ns, for Unix time put @ in front";

/* Turns a decimal comma into a point. Returns false if it might as well mark thousands. */
static bool settle_comma(char *text)
{
	size_t whole = strspn(text, DIGITS);

	if (text[whole] != ',' || !whole)
		return true;
	if (whole <= 3 && *text != '0' && strspn(text + whole + 1, DIGITS) == 3)
		return false;
	text[whole] = '.';
	return true;
}

static const char *from_wall(s64 wall, u64 start, u64 end, const struct wall_clock *clock,
			     s64 *time)
{
	s64 first, last;

	wall_to_boot(clock, wall, &first, &last);
	if (first != last && first >= (s64)start && last <= (s64)end)
		return "the wall clock was set back, so this time came twice; give seconds since boot";
	*time = first < (s64)start && last <= (s64)end ? last : first;
	return NULL;
}

static const char *from_date(const char *text, u64 start, u64 end, const struct wall_clock *clock,
			     s64 *time)
{
	s64 opening = wall_from_boot(clock, start), closing = wall_from_boot(clock, end), wall;
	const char *problem = opening <= closing ? date_parse(text, opening, closing, &wall) :
						   date_parse(text, closing, opening, &wall);

	return problem ?: from_wall(wall, start, end, clock, time);
}

const char *when_parse(const char *text, u64 start, u64 end, const struct wall_clock *clock,
		       s64 *time)
{
	char trimmed[WHEN_MAX], sign = 0;
	size_t length;
	bool is_length;
	u64 ns;

	text += strspn(text, PADDING);
	if (!strncmp(text, MINUS_SIGN, strlen(MINUS_SIGN))) {
		sign = '-';
		text += strlen(MINUS_SIGN);
	} else if (*text && strchr("+-@", *text)) {
		sign = *text++;
	}
	length = strlen(text);
	while (length && strchr(PADDING, text[length - 1]))
		length--;
	if (length >= sizeof(trimmed))
		return "too long to be a time";
	snprintf(trimmed, sizeof(trimmed), "%.*s", (int)length, text);

	if (!settle_comma(trimmed))
		return "the comma could mark decimals or thousands; use a point, or leave it out";
	is_length = !value_parse_time(trimmed, &ns, NULL);
	if (!is_length && !sign && length && !trimmed[strspn(trimmed, DIGITS)])
		return too_large;
	if (!is_length && !sign && strcasestr(trimmed, " ago"))
		return "that could count from now or from the trace's end; for the end, write it like -2s";
	if (!is_length && !sign)
		return clock ? from_date(trimmed, start, end, clock, time) : when_needs_clock;
	if (!is_length)
		return "not a length of time; write it like 2s, 300ms or 1m30s";

	if (sign == '@')
		return clock ? from_wall((s64)ns, start, end, clock, time) : when_needs_clock;
	if (!sign && ns > UPTIME_MAX * NS_PER_SECOND)
		return too_large;
	if (sign == '-')
		*time = (s64)(end - ns);
	else if (__builtin_add_overflow(sign ? start : 0, ns, time))
		*time = INT64_MAX;
	return NULL;
}
