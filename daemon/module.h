/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_DAEMON_MODULE_H
#define RUBATO_DAEMON_MODULE_H

#include <sys/ioctl.h>

#include "common/abi.h"
#include "consumer/base/error.h"

/*
 * Returns a new, unbound descriptor of the device. Loads the module if it is installed, and checks
 * that it speaks our ABI. `info` may be NULL.
 */
int module_open(struct rubato_module_info *info, struct error *error);
/* The same, but a failure says only what went wrong, without looking for the cause behind it. */
int module_try_open(struct rubato_module_info *info, struct error *error);

/* Sends any request of common/abi.h, and fills in its size. Returns a negative errno on failure. */
#define module_call(fd, number, argument)                       \
	({                                                      \
		__auto_type argument_ = (argument);             \
		int result_;                                    \
		argument_->request.size = sizeof(*argument_);   \
		result_ = ioctl(fd, number, argument_);         \
		result_ < 0 ? error_negative(-errno) : result_; \
	})

#endif
