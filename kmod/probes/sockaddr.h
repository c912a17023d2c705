/* SPDX-License-Identifier: GPL-2.0-only */
/* Sockets' addresses as sequences of bytes. Both return the end of what they wrote, or NULL. */
#ifndef RUBATO_KMOD_SOCKADDR_H
#define RUBATO_KMOD_SOCKADDR_H

#include "common/types.h"

/* From the current task's memory. `size` is at most that of a sockaddr_storage. */
u8 *rubato_sockaddr_put(u8 *at, unsigned long address, u32 size);

/* The local and the remote one, if the descriptor is a socket of IPv4 or IPv6 that has a peer. */
u8 *rubato_sockaddr_put_ends(u8 *at, int fd);

#endif
