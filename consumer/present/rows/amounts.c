// SPDX-License-Identifier: MIT
#include "consumer/present/rows/amounts.h"

#define RANKS (2 * SPREAD_RANKS + 1)
#define BAR "########################################"
#define BAR_WIDTH (sizeof(BAR) - 1)
#define EMPTY_MAX 3 /* a longer run of empty ranges is one line */

struct range {
	struct amount from;
	struct amount to; /* is part of it */
};

struct value_text amount_text(struct amount amount, bool is_time)
{
	struct value_text size = is_time ? value_time(amount.size) : value_count(amount.size);
	struct value_text negative;

	if (!amount.negative)
		return size;
	snprintf(negative.text, sizeof(negative.text), "-%.30s", size.text);
	return negative;
}

static struct range range_at(int index)
{
	int rank = abs(index - SPREAD_RANKS);
	u64 least = rank ? 1ULL << (rank - 1) : 0, most = rank ? least - 1 + least : 0;

	if (index < SPREAD_RANKS)
		return (struct range){ { MIN(most, 1ULL << 63), true }, { least, true } };
	return (struct range){ { least }, { most } };
}

static void write_amount(struct json *json, const char *key, struct amount amount)
{
	if (amount.negative)
		json_signed(json, key, (s64)-amount.size);
	else
		json_unsigned(json, key, amount.size);
}

void amounts_write_json(struct json *json, const struct spread *spread)
{
	u64 counts[RANKS];

	spread_ranks(spread, counts);
	json_open(json, NULL, '[');
	for (int i = 0; i < RANKS; i++) {
		if (!counts[i])
			continue;
		json_open(json, NULL, '{');
		write_amount(json, "from", range_at(i).from);
		write_amount(json, "to", range_at(i).to);
		json_unsigned(json, "count", counts[i]);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static int width_of(struct value_text text)
{
	return (int)strlen(text.text);
}

struct bars {
	struct rows *rows;
	bool is_time;
	u64 largest;
	int width; /* of a range's ends */
};

static void put_bar(const struct bars *bars, int first, int last, u64 count)
{
	struct value_text from = amount_text(range_at(first).from, bars->is_time);
	struct value_text to = amount_text(range_at(last).to, bars->is_time);
	int length = count ? 1 + (int)((double)count / (double)bars->largest * (BAR_WIDTH - 1)) : 0;
	char line[4 * sizeof(from) + sizeof(BAR)];

	snprintf(line, sizeof(line), "    %*s to %*s  %*s%s%.*s", bars->width, from.text,
		 bars->width, to.text, width_of(value_count(bars->largest)),
		 value_count(count).text, count ? "  " : "", length, BAR);
	rows_put_line(bars->rows, line, strlen(line));
}

void amounts_put_bars(struct rows *rows, const struct spread *spread, bool is_time)
{
	struct bars bars = { rows, is_time };
	u64 counts[RANKS];
	int previous = -1;

	spread_ranks(spread, counts);
	for (int i = 0; i < RANKS; i++)
		bars.largest = MAX(bars.largest, counts[i]);
	for (int i = 0; i < RANKS; i++) {
		if (!counts[i])
			continue;
		/* Times are rounded, so any of them may be the widest. */
		bars.width = MAX(bars.width, is_time ? (int)strlen("123.4 ms") : 0);
		bars.width = MAX(bars.width, width_of(amount_text(range_at(i).from, is_time)));
		bars.width = MAX(bars.width, width_of(amount_text(range_at(i).to, is_time)));
	}
	for (int i = 0; i < RANKS; i++) {
		if (!counts[i])
			continue;
		if (previous >= 0 && i - previous - 1 > EMPTY_MAX)
			put_bar(&bars, previous + 1, i - 1, 0);
		else
			for (int empty = previous + 1; previous >= 0 && empty < i; empty++)
				put_bar(&bars, empty, empty, 0);
		put_bar(&bars, i, i, counts[i]);
		previous = i;
	}
}
