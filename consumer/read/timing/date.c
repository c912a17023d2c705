// SPDX-License-Identifier: MIT
#include "consumer/read/timing/date.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/text/value.h"

#define ABSENT INT_MIN
#define DAY 86400
#define SECOND ((s64)NS_PER_SECOND)

static const char not_a_date[] =
	"not a time; write seconds since boot (12.5), +2s from the start, -2s from the end, "
	"or a date and time (2025-03-14 09:30:00)";
static const char no_such_date[] = "the calendar has no such date and time in this time zone";

struct date {
	struct tm fields; /* ABSENT in the year, day or hour that was not given */
	long fraction_ns;
	bool has_zone;
	long east; /* of UTC, in seconds */
	const char *problem;
};

/* Like strptime(), but it leaves `fields` alone on failure and never stops inside a number. */
static const char *match(const char *text, const char *format, struct tm *fields)
{
	struct tm scratch = *fields;
	const char *end = strptime(text, format, &scratch);

	if (!end || (isdigit((u8)*end) && isdigit((u8)end[-1])))
		return NULL;
	*fields = scratch;
	return end;
}

static const char *take_word(const char *text, const char *word)
{
	size_t length = strlen(word);

	return !strncasecmp(text, word, length) && !isalpha((u8)text[length]) ? text + length :
										NULL;
}

static const char *take_half_of_day(const char *text, struct tm *fields)
{
	static const char *const halves[] = { "am", "pm", "a.m.", "p.m." };

	for (size_t i = 0; i < ARRAY_SIZE(halves); i++) {
		const char *end = take_word(text + strspn(text, " "), halves[i]);

		if (end && fields->tm_hour >= 1 && fields->tm_hour <= 12) {
			fields->tm_hour = fields->tm_hour % 12 + (i % 2 ? 12 : 0);
			return end;
		}
	}
	return NULL;
}

static const char *take_time(const char *text, struct date *date)
{
	struct tm fields = date->fields;
	const char *end;

	if (fields.tm_hour != ABSENT)
		return NULL;
	end = match(text, "%H:%M:%S", &fields);
	if (!end && strspn(text, "0123456789") == 6)
		end = match(text, "%H%M%S", &fields);
	if (end && (*end == '.' || *end == ',') && isdigit((u8)end[1])) {
		for (long place = SECOND / 10; isdigit((u8) * ++end); place /= 10)
			date->fraction_ns += (*end - '0') * place;
	}
	end = end ?: match(text, "%H:%M", &fields);
	if (end)
		end = take_half_of_day(end, &fields) ?: end;
	else if (match(text, "%H", &fields))
		end = take_half_of_day(match(text, "%H", &fields), &fields);
	if (end)
		date->fields = fields;
	return end;
}

/* Three numbers with the year last: the day leads in much of the world, the month in the rest. */
static const char *take_day_and_month(const char *text, struct date *date)
{
	static const char *const formats[][2] = { { "%d/%m/%Y", "%m/%d/%Y" },
						  { "%d-%m-%Y", "%m-%d-%Y" } };

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		struct tm day_first = date->fields;
		const char *one = match(text, formats[i][0], &day_first);
		const char *other = match(text, formats[i][1], &date->fields);

		if (one && other && day_first.tm_mday != date->fields.tm_mday)
			date->problem = "day and month could be either way round; write YYYY-MM-DD";
		if (one)
			date->fields = day_first;
		if (one || other)
			return one ?: other;
	}
	return NULL;
}

static const char *take_relative_day(const char *text, struct date *date)
{
	const char *yesterday = take_word(text, "yesterday");
	const char *end = yesterday ?: take_word(text, "today");
	time_t now = time(NULL);
	struct tm day;

	if (!end || !localtime_r(&now, &day))
		return NULL;
	day.tm_mday -= !!yesterday;
	timegm(&day);
	date->fields.tm_year = day.tm_year;
	date->fields.tm_mon = day.tm_mon;
	date->fields.tm_mday = day.tm_mday;
	return end;
}

static const char *take_day(const char *text, struct date *date)
{
	static const char *const year_first[] = { "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%b-%d",
						  "%Y %b %d", "%Y%m%d",	  NULL };
	static const char *const year_last[] = { "%d.%m.%Y", "%d-%b-%Y", "%d/%b/%Y:", "%d/%b/%Y",
						 "%b %dst",  "%b %dnd",	 "%b %drd",   "%b %dth",
						 "%b %d",    "%b. %d",	 "%dst %b",   "%dnd %b",
						 "%drd %b",  "%dth %b",	 "%d %b",     "%d. %b",
						 NULL };
	size_t digits = strspn(text, "0123456789");

	if (date->fields.tm_mday != ABSENT)
		return NULL;
	for (const char *const *format = digits == 4 || digits == 8 ? year_first : year_last;
	     *format; format++) {
		const char *end = match(text, *format, &date->fields);

		if (end)
			return end;
	}
	return take_day_and_month(text, date) ?: take_relative_day(text, date);
}

static const char *take_year(const char *text, struct date *date)
{
	if (date->fields.tm_year != ABSENT || date->fields.tm_mday == ABSENT ||
	    strspn(text, "0123456789") != 4)
		return NULL;
	return match(text, "%Y", &date->fields);
}

/* Names such as CST mean different things in different places, so only the local ones count. */
static const char *take_zone(const char *text, struct date *date)
{
	const char *end = take_word(text, "UTC") ?: take_word(text, "GMT") ?: take_word(text, "Z");
	struct tm zone = { 0 };

	if (date->has_zone || date->fields.tm_isdst >= 0)
		return NULL;
	if (end || ((*text == '+' || *text == '-') && date->fields.tm_hour != ABSENT)) {
		text = end ?: text;
		if ((*text == '+' || *text == '-') && isdigit((u8)text[1]) &&
		    !isalnum((u8)text[2]) && text[2] != ':') {
			zone.tm_gmtoff = strtol(text, NULL, 10) * 3600;
			end = text + 2;
		} else {
			end = match(text, "%z", &zone) ?: end;
		}
		date->has_zone = end;
		date->east = zone.tm_gmtoff;
		return end;
	}
	for (int summer = 0; summer < 2; summer++) {
		end = take_word(text, tzname[summer]);
		if (end) {
			date->fields.tm_isdst = summer;
			return end;
		}
	}
	return NULL;
}

static const char *take_filler(const char *text, struct date *date)
{
	struct tm unused = { 0 };

	if (strchr(" \t\r\n,_", *text) || (toupper((u8)*text) == 'T' && isdigit((u8)text[1])))
		return text + 1;
	if (*text == '-' && date->fields.tm_mday != ABSENT && date->fields.tm_hour == ABSENT)
		return text + 1;
	return take_word(text, "at") ?: match(text, "%a", &unused);
}

static const char *take_all(const char *text, struct date *date)
{
	while (*text) {
		const char *end = take_filler(text, date);

		end = end ?: take_time(text, date) ?: take_day(text, date);
		end = end ?: take_year(text, date) ?: take_zone(text, date);
		if (!end && isupper((u8)*text) && date->fields.tm_hour != ABSENT)
			return "unknown time zone; write UTC, or an offset such as +01:00";
		if (!end)
			return not_a_date;
		text = end;
	}
	if (date->fields.tm_hour == ABSENT && date->fields.tm_mday == ABSENT)
		return not_a_date;
	if (date->fields.tm_year != ABSENT && date->fields.tm_year < 100 - 1900)
		return "the year needs four digits; write YYYY-MM-DD";
	if (date->fields.tm_hour == ABSENT)
		date->fields.tm_hour = 0;
	return date->problem;
}

/* The moments that a date could mean. */
struct choice {
	time_t start, end;
	time_t best;
	time_t distance; /* of the best from the span */
	const char *rival; /* why another is as good */
	bool found;
};

static void offer(struct choice *choice, time_t moment, const char *rival)
{
	time_t distance = moment < choice->start ? choice->start - moment :
			  moment > choice->end	 ? moment - choice->end :
						   0;

	if (choice->found && distance == choice->distance && moment != choice->best)
		choice->rival = rival;
	if (choice->found && distance >= choice->distance)
		return;
	*choice = (struct choice){ choice->start, choice->end, moment, distance, NULL, true };
}

static void offer_fields(struct choice *choice, const struct date *date, const struct tm *fields)
{
	bool repeated = false;

	for (int summer = 0; summer < 2; summer++) {
		struct tm made = *fields;
		time_t moment;

		if (fields->tm_isdst == !summer)
			continue;
		made.tm_isdst = summer;
		moment = date->has_zone ? timegm(&made) - date->east : mktime(&made);
		/* Both functions turn what does not exist into something else. */
		if (made.tm_mday != fields->tm_mday || made.tm_hour != fields->tm_hour ||
		    made.tm_min != fields->tm_min)
			continue;
		offer(choice, moment,
		      repeated ? "summer time ended, so this time came twice; add its offset, "
				 "such as +01:00" :
				 "the trace holds this time more than once; add the full date");
		repeated = true;
	}
}

const char *date_parse(const char *text, s64 start, s64 end, s64 *wall)
{
	struct choice choice = { .start = start / SECOND, .end = end / SECOND };
	struct date date = { .fields = { .tm_year = ABSENT,
					 .tm_mday = ABSENT,
					 .tm_hour = ABSENT,
					 .tm_isdst = -1 } };
	const char *problem;
	s64 result;

	tzset();
	problem = take_all(text, &date);
	if (problem)
		return problem;

	/* Two days or years from the start are enough to find a second match, if there is one. */
	for (int shift = -1; shift <= 2; shift++) {
		struct tm fields = date.fields, near;
		time_t day = choice.start + (fields.tm_mday == ABSENT ? shift * DAY : 0);

		gmtime_r(&day, &near);
		if (fields.tm_mday == ABSENT) {
			fields.tm_year = near.tm_year;
			fields.tm_mon = near.tm_mon;
			fields.tm_mday = near.tm_mday;
		} else if (fields.tm_year == ABSENT) {
			fields.tm_year = near.tm_year + shift;
		}
		offer_fields(&choice, &date, &fields);
	}
	if (!choice.found)
		return no_such_date;
	if (choice.rival)
		return choice.rival;
	if (__builtin_mul_overflow(choice.best, SECOND, &result) ||
	    __builtin_add_overflow(result, date.fraction_ns, &result))
		return "the year must be from 1678 to 2261";
	*wall = result;
	return NULL;
}
