/* SPDX-License-Identifier: MIT */
/* The inside of the module's recorder. Only this folder sends requests to the device. */
#ifndef RUBATO_MODULE_REQUEST_H
#define RUBATO_MODULE_REQUEST_H

#include <sys/ioctl.h>

#include "daemon/recorder/recorder.h"

struct module {
	struct recorder recorder;
	int fd;
	struct rubato_module_info info;
};

/* From one of the recorder's providers. */
#define MODULE_OF(provider, member) \
	((struct module *)((char *)(provider)-offsetof(struct module, recorder.member)))

extern const struct recorder_ops module_ops;
extern const struct event_provider module_events;
extern const struct ring_provider module_rings;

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
