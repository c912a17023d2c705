/* SPDX-License-Identifier: MIT */
/* The values that `count` adds up: one by one, and as a histogram by powers of two. */
#ifndef RUBATO_ROWS_AMOUNTS_H
#define RUBATO_ROWS_AMOUNTS_H

#include "consumer/analysis/count/spread.h"
#include "consumer/base/text/json_write.h"
#include "consumer/base/text/value.h"
#include "consumer/present/rows/rows.h"

struct value_text amount_text(struct amount amount, bool is_time);

/* An array of the ranges that have any values. */
void amounts_write_json(struct json *json, const struct spread *spread);
/* A line for each range. */
void amounts_put_bars(struct rows *rows, const struct spread *spread, bool is_time);

#endif
