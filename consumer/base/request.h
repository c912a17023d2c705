/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_BASE_REQUEST_H
#define RUBATO_BASE_REQUEST_H

#include <sys/ioctl.h>

#include "common/abi.h"
#include "consumer/base/error.h"

/* Sends any request of common/abi.h, and fills in its size. Returns a negative errno on failure. */
#define module_call(fd, number, argument)                       \
	({                                                      \
		__auto_type argument_ = (argument);             \
		int result_;                                    \
		argument_->request.size = sizeof(*argument_);   \
		result_ = ioctl(fd, number, argument_);         \
		result_ < 0 ? error_negative(-errno) : result_; \
	})

/* The same for a request that is only its flags. */
static inline int module_call_bare(int fd, unsigned long number, u32 flags)
{
	struct {
		struct rubato_request request;
	} bare = { .request.flags = flags };

	return module_call(fd, number, &bare);
}

#endif
