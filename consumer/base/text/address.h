/* SPDX-License-Identifier: MIT */
/* Network addresses as people write them. */
#ifndef RUBATO_TEXT_ADDRESS_H
#define RUBATO_TEXT_ADDRESS_H

#include <netinet/in.h>
#include <sys/un.h>

#include "common/types.h"

/* A sockaddr that may be cut short, with zeros for the rest. */
struct socket_address {
	union {
		sa_family_t family;
		struct sockaddr_in in;
		struct sockaddr_in6 in6;
		struct sockaddr_un local;
		struct {
			u16 family, unused;
			u32 pid, groups;
		} netlink;
	};
	size_t size;
	bool is_whole; /* the family is one of those, and its address is there */
};

struct socket_address socket_address_from(const void *bytes, size_t size);

#define ADDRESS_TEXT_MAX 128 /* what either of the next two writes */

/* "127.0.0.1" or "::1", from 4 or 16 bytes. */
char *put_host(char *to, const void *bytes, size_t size);

/*
 * "127.0.0.1:80", "[::1]:80", "/run/a.sock", "@abstract", "netlink:PID" or "family:17". A name has
 * the bytes that a program chose, so escape it.
 */
char *put_socket_address(char *to, const struct socket_address *address);

#endif
