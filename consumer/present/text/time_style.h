/* SPDX-License-Identifier: MIT */
/* The ways to show an item's time other than since boot. */
#ifndef RUBATO_TEXT_TIME_STYLE_H
#define RUBATO_TEXT_TIME_STYLE_H

#include "consumer/base/text/value.h"
#include "consumer/read/item/item.h"
#include "consumer/read/timing/wall.h"

enum time_style_kind {
	SHOW_BOOT,
	SHOW_START,
	SHOW_DELTA,
	SHOW_LOCAL,
	SHOW_UTC,
	SHOW_CYCLES
};

/* In that order, and then NULL. */
extern const char *const time_style_names[];

#define TIME_STYLE_SIZE 64 /* the most that is written */

/* Set the first three, and zero the rest. */
struct time_style {
	enum time_style_kind kind;
	u64 start; /* of the trace */
	const struct wall_clock *wall; /* for SHOW_LOCAL and SHOW_UTC */

	u64 previous; /* the last item's time */
	/* The last second that was spelled out. */
	s64 second;
	char date[32];
	char zone[8];
};

static inline bool time_style_is_wall(enum time_style_kind kind)
{
	return kind == SHOW_LOCAL || kind == SHOW_UTC;
}

/* As a column of text, or else as a value of JSON and CSV, with lengths in nanoseconds. */
char *put_styled_time(char *to, struct time_style *style, const struct rubato_item *item,
		      bool as_text);

/* For a sentence, to the microsecond. `style` is a time_style of SHOW_START or the wall clock. */
struct value_text time_style_moment(void *style, u64 time);

#endif
