/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_REQUEST_H
#define RUBATO_KMOD_REQUEST_H

#include "common/abi.h"

/* How to serve one ioctl. A table of them ends with an empty one. */
struct rubato_request_type {
	unsigned int command;
	u32 size;
	u32 flags; /* that it may carry */
	bool answers; /* the request is copied back */
	int (*serve)(void *context, void *request);
};

#define RUBATO_REQUEST(number, type, function, ...)                                                \
	{                                                                                          \
		.command = (number), .size = sizeof(struct type), .serve = (function), __VA_ARGS__ \
	}

/* The table may be NULL. */
const struct rubato_request_type *rubato_request_find(const struct rubato_request_type *table,
						      unsigned int command);

/* Copies a request in, checks it, serves it and copies the answer out. No type is -ENOTTY. */
long rubato_request_serve(const struct rubato_request_type *type, void *context,
			  unsigned long address);

#define rubato_is_string(array) (strnlen(array, sizeof(array)) < sizeof(array))

#endif
