/* SPDX-License-Identifier: MIT */
/* One end of a TCP or UDP conversation. */
#ifndef RUBATO_SOCKETS_ADDRESS_H
#define RUBATO_SOCKETS_ADDRESS_H

#include "consumer/model/model.h"

/* All zero if it is not known. It has no padding, so it can be a key. */
struct address {
	u8 host[16]; /* IPv4 as ::ffff:a.b.c.d */
	u16 port;
};

struct ends {
	struct address local;
	struct address remote;
};

/* From an event's field: 4 or 16 bytes of a host, or a whole sockaddr. */
struct address address_from(const struct field_value *host, s64 port);
/* Takes "10.0.0.1:80" or "[::1]:80". */
bool address_parse(const char *text, struct address *address);
/* "10.0.0.1:80", "[::1]:80" or "*:80". NULL if it is not known. */
const char *address_name(struct model *model, const struct address *address);

/* 0.0.0.0 or ::, with its port. */
struct address address_wildcard(const struct address *address);
bool address_is_loopback(const struct address *address);
/* Whether its port is one that Linux gives out unasked, by default. */
bool address_is_ephemeral(const struct address *address);

#endif
