/* SPDX-License-Identifier: MIT */
/* The JSON inside the page. It holds no '<', so nothing in it can end its element. */
#ifndef RUBATO_PAGE_DATA_H
#define RUBATO_PAGE_DATA_H

#include "consumer/base/text/outbuf.h"

struct data {
	struct outbuf *out; /* keeps the first failure */
	u64 origin; /* times count from this whole second, so that a double holds them exactly */
	bool follows; /* the next value needs a comma before it */
};

/* Each writes a member of an object or, with no key, an element of an array. */
void data_open(struct data *data, const char *key, char bracket);
void data_close(struct data *data, char bracket);
void data_number(struct data *data, const char *key, s64 number);
void data_real(struct data *data, const char *key, double number);
void data_text(struct data *data, const char *key, const void *bytes, size_t size);
/* NULL gives null. */
void data_string(struct data *data, const char *key, const char *text);

static inline void data_time(struct data *data, const char *key, u64 time)
{
	data_number(data, key, (s64)(time - data->origin));
}

/*
 * A list of numbers, packed into a string that is opened and closed with '"'. Each digit of
 * base 64 holds five bits, the lowest first, and the sixth if more follow.
 */
void data_pack(struct data *data, u64 number);

/* As it is. */
void data_markup(struct data *data, const void *bytes, size_t size);

#endif
