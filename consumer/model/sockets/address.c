// SPDX-License-Identifier: MIT
#include "consumer/model/sockets/address.h"

#include <arpa/inet.h>

#define FIRST_EPHEMERAL_PORT 32768
#define LOOPBACK_NETWORK 127
#define V4_SIZE 4
#define V6_SIZE 16

static const u8 v4_prefix[V6_SIZE - V4_SIZE] = { [10] = 0xff, [11] = 0xff };
static const u8 wildcard[V6_SIZE];

static bool is_v4(const struct address *address)
{
	return !memcmp(address->host, v4_prefix, sizeof(v4_prefix));
}

static struct address address_of(const u8 *host, size_t size, u16 port)
{
	struct address address = { .port = port };

	memcpy(address.host, v4_prefix, sizeof(v4_prefix));
	memcpy(address.host + V6_SIZE - size, host, size);
	return address;
}

struct address address_from(const struct field_value *host, s64 port)
{
	const u8 *bytes = host->data;

	if (host->length == V4_SIZE || host->length == V6_SIZE)
		return address_of(bytes, host->length, port);
	if (host->length != sizeof(struct sockaddr_in6))
		return (struct address){ 0 };
	/* The family is in the traced machine's byte order. */
	if ((bytes[0] | bytes[1]) == AF_INET)
		return address_of(bytes + offsetof(struct sockaddr_in, sin_addr), V4_SIZE, port);
	return address_of(bytes + offsetof(struct sockaddr_in6, sin6_addr), V6_SIZE, port);
}

bool address_parse(const char *text, struct address *address)
{
	const char *colon = strrchr(text, ':');
	bool is_v6 = *text == '[';
	char host[INET6_ADDRSTRLEN];
	u8 bytes[V6_SIZE];

	if (!colon)
		return false;
	snprintf(host, sizeof(host), "%.*s", (int)(colon - text) - 2 * is_v6, text + is_v6);
	if (inet_pton(is_v6 ? AF_INET6 : AF_INET, host, bytes) != 1)
		return false;
	*address = address_of(bytes, is_v6 ? V6_SIZE : V4_SIZE, strtoul(colon + 1, NULL, 10));
	return true;
}

const char *address_name(struct model *model, const struct address *address)
{
	bool is_wild = !memcmp(address->host, wildcard, V6_SIZE);
	char host[INET6_ADDRSTRLEN] = "*", name[sizeof(host) + 16];

	if (!address->port)
		return NULL;
	if (is_v4(address))
		inet_ntop(AF_INET, address->host + sizeof(v4_prefix), host, sizeof(host));
	else if (!is_wild)
		inet_ntop(AF_INET6, address->host, host, sizeof(host));
	snprintf(name, sizeof(name), is_wild || is_v4(address) ? "%s:%u" : "[%s]:%u", host,
		 address->port);
	return model_string(model, name);
}

struct address address_wildcard(const struct address *address)
{
	return address_of(wildcard, is_v4(address) ? V4_SIZE : V6_SIZE, address->port);
}

bool address_is_loopback(const struct address *address)
{
	if (is_v4(address))
		return address->host[sizeof(v4_prefix)] == LOOPBACK_NETWORK;
	return !memcmp(address->host, &in6addr_loopback, V6_SIZE);
}

bool address_is_ephemeral(const struct address *address)
{
	return address->port >= FIRST_EPHEMERAL_PORT;
}
