/* SPDX-License-Identifier: MIT */
/* The groups of `count` as rows. */
#ifndef RUBATO_ROWS_COUNTS_H
#define RUBATO_ROWS_COUNTS_H

#include "consumer/analysis/count/groups.h"
#include "consumer/present/rows/rows.h"

struct counts_style {
	enum rows_format format;
	enum groups_order order;
	u64 top; /* rows of each interval, or 0 for all */
	bool histogram;
	bool lost; /* it has that column */
};

/* Of all the groups so far, shown or not. */
struct counts_totals {
	u64 events;
	u64 values; /* events that have the field of `of` */
	u64 negative;
	u64 gathered;
};

struct counts;

/* It keeps all three. NULL if memory is short. */
struct counts *counts_new(const struct groups *groups, const struct counts_style *style,
			  struct outbuf *output);
void counts_free(struct counts *counts);
DEFINE_CLEANUP(struct counts *, counts_free)

/* Writes out the intervals before `end`. UINT64_MAX ends the table. */
int counts_write(struct counts *counts, u64 end);
const struct counts_totals *counts_totals(const struct counts *counts);

#endif
