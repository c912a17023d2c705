// SPDX-License-Identifier: MIT
#include "consumer/present/page/answer/data.h"

void data_pack(struct data *data, u64 number)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	char *to = outbuf_reserve(data->json->out, OUTBUF_NUMBER_MAX);

	if (!to)
		return;
	for (; number >= 32; number >>= 5)
		*to++ = digits[32 | (number & 31)];
	*to = digits[number];
	outbuf_commit(data->json->out, to + 1);
}
