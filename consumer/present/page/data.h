/* SPDX-License-Identifier: MIT */
/* The JSON inside the page. */
#ifndef RUBATO_PAGE_DATA_H
#define RUBATO_PAGE_DATA_H

#include "consumer/base/text/json_write.h"

struct data {
	struct json *json;
	u64 origin; /* times count from this whole second, so that a double holds them exactly */
	const struct report_clock *clock; /* for the tables */
};

static inline void data_time(struct data *data, const char *key, u64 time)
{
	json_signed(data->json, key, (s64)(time - data->origin));
}

/*
 * A list of numbers, packed into a string that is opened and closed with '"'. Each digit of
 * base 64 holds five bits, the lowest first, and the sixth if more follow.
 */
void data_pack(struct data *data, u64 number);

#endif
