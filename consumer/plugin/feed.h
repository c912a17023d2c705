/* SPDX-License-Identifier: MIT */
/* The feed of one recording, as the host sends it to a worker (channel.h). */
#ifndef RUBATO_PLUGIN_FEED_H
#define RUBATO_PLUGIN_FEED_H

#include "consumer/model/live/live.h"

/*
 * Waits for the next recording. Returns 1, or 0 if the host has hung up. The first round opens the
 * trace. `progress` is called for each message.
 */
int feed_of_host(int fd, void (*progress)(void), struct feed **feed);

#endif
