/* SPDX-License-Identifier: MIT */
/* The JSON that the page reads. web/types.d.ts describes it. */
#ifndef RUBATO_ANSWER_DATA_H
#define RUBATO_ANSWER_DATA_H

#include "consumer/base/text/json_write.h"
#include "consumer/present/page/gather/timeline.h"

struct data {
	struct json *json; /* keeps the first failure */
	struct timeline *timeline;
	u64 origin; /* times count from this whole second, so that a double holds them exactly */
	const struct report_clock *clock; /* for the tables */
};

static inline u64 data_origin(const struct rubato_trace *trace)
{
	return trace->start - trace->start % NS_PER_SECOND;
}

static inline void data_fail(struct data *data, int failure)
{
	if (!data->json->out->failure)
		data->json->out->failure = failure;
}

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
