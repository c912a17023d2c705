// SPDX-License-Identifier: MIT
#include "consumer/present/text/time_style.h"

#include <time.h>

#include "consumer/base/text/outbuf.h"
#include "consumer/base/text/value.h"

#define SECOND ((s64)NS_PER_SECOND)
#define COLUMN_WIDTH 16

const char *const time_style_names[] = { "boot", "start", "delta", "local", "utc", "cycles", NULL };

static char *put_fraction(char *to, u32 ns)
{
	*to++ = '.';
	*to++ = (char)('0' + ns / 100000000);
	return put_eight_digits(to, ns % 100000000);
}

static char *align_right(char *start, char *end)
{
	size_t length = end - start;

	if (length >= COLUMN_WIDTH)
		return end;
	memmove(start + COLUMN_WIDTH - length, start, length);
	memset(start, ' ', COLUMN_WIDTH - length);
	return start + COLUMN_WIDTH;
}

static char *put_length(char *to, u64 from, u64 time, bool as_text)
{
	u64 ns = time < from ? from - time : time - from;

	if (!as_text)
		return put_signed(to, (s64)(time - from));
	*to = time < from ? '-' : '+';
	return align_right(to, put_fraction(put_unsigned(to + 1, ns / SECOND), ns % SECOND));
}

static void spell_second(struct time_style *style, time_t second)
{
	struct tm fields = { 0 };
	long east;

	(style->kind == SHOW_UTC ? gmtime_r : localtime_r)(&second, &fields);
	strftime(style->date, sizeof(style->date), "%FT%T", &fields);
	east = fields.tm_gmtoff / 60;
	if (style->kind == SHOW_UTC)
		snprintf(style->zone, sizeof(style->zone), "Z");
	else
		snprintf(style->zone, sizeof(style->zone), "%c%02ld:%02ld", east < 0 ? '-' : '+',
			 labs(east) / 60 % 100, labs(east) % 60);
	style->second = second;
}

/* RFC 3339, which --since takes back. */
static char *put_wall(char *to, struct time_style *style, u64 time)
{
	s64 wall = wall_from_boot(style->wall, time);
	s64 second = wall / SECOND - (wall % SECOND < 0);

	if (!*style->date || second != style->second)
		spell_second(style, second);
	to = put_fraction(stpcpy(to, style->date), (wall % SECOND + SECOND) % SECOND);
	return stpcpy(to, style->zone);
}

char *put_styled_time(char *to, struct time_style *style, const struct rubato_item *item,
		      bool as_text)
{
	u64 time = item->stamp.time, previous = style->previous ?: time;

	style->previous = time;
	if (style->kind == SHOW_CYCLES)
		return as_text ? align_right(to, put_unsigned(to, item->counter)) :
				 put_unsigned(to, item->counter);
	if (!time_style_is_wall(style->kind))
		return put_length(to, style->kind == SHOW_DELTA ? previous : style->start, time,
				  as_text);
	if (as_text)
		return put_wall(to, style, time);
	return put_literal(put_wall(put_literal(to, "\""), style, time), "\"");
}

struct value_text time_style_moment(void *context, u64 time)
{
	const size_t nanoseconds = 3, fraction = 1 + 9;
	struct time_style *style = context;
	char text[TIME_STYLE_SIZE + OUTBUF_SLACK], *start, *rest;
	struct value_text moment;

	if (time_style_is_wall(style->kind))
		*put_wall(text, style, time) = '\0';
	else
		*put_length(text, style->start, time, true) = '\0';
	start = text + strspn(text, " ");
	rest = strchr(start, '.') + fraction;
	snprintf(moment.text, sizeof(moment.text), "%.*s%s", (int)(rest - nanoseconds - start),
		 start, rest);
	return moment;
}
