/* SPDX-License-Identifier: MIT */
/* The module's requests, made directly. */
#ifndef RUBATO_TESTS_RING_DEVICE_H
#define RUBATO_TESTS_RING_DEVICE_H

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>

#include "common/abi.h"

/* Returns the ioctl's result, or a negative errno. Sets the size unless it is set. */
static inline int device_call(int fd, unsigned long command, void *request, u32 size)
{
	struct rubato_request *head = request;
	int result;

	if (!head->size)
		head->size = size;
	result = ioctl(fd, command, request);
	return result < 0 ? -errno : result;
}

#define CALL(fd, name, request) device_call(fd, RUBATO_IOC_##name, request, sizeof(*(request)))

static inline int device_set_state(int fd, u32 state)
{
	return CALL(fd, SET_STATE, &(struct rubato_set_state){ .state = state });
}

static inline int device_open_ring(int fd, u32 channel, u32 cpu)
{
	struct rubato_open_ring request = { .channel = channel, .cpu = cpu };

	return CALL(fd, OPEN_RING, &request);
}

#endif
