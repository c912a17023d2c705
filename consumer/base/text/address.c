// SPDX-License-Identifier: MIT
#include "consumer/base/text/address.h"

#include <arpa/inet.h>
#include <stdint.h>
#include <sys/param.h>

#include "consumer/base/text/outbuf.h"

struct socket_address socket_address_from(const void *bytes, size_t size)
{
	struct socket_address address;
	size_t needed = SIZE_MAX;

	memset(&address, 0, sizeof(address));
	address.size = MIN(size, sizeof(address.local));
	if (size)
		memcpy(&address, bytes, address.size);
	if (address.family == AF_INET)
		needed = offsetof(struct sockaddr_in, sin_zero);
	else if (address.family == AF_INET6)
		needed = offsetof(struct sockaddr_in6, sin6_scope_id);
	else if (address.family == AF_UNIX)
		needed = offsetof(struct sockaddr_un, sun_path);
	else if (address.family == AF_NETLINK)
		needed = sizeof(address.netlink);
	address.is_whole = size >= needed;
	return address;
}

char *put_host(char *to, const void *bytes, size_t size)
{
	if (size != sizeof(struct in_addr)) {
		inet_ntop(AF_INET6, bytes, to, INET6_ADDRSTRLEN);
		return to + strlen(to);
	}
	/* inet_ntop() would take ten times as long. */
	for (size_t i = 0; i < size; i++)
		to = put_unsigned(i ? put_literal(to, ".") : to, ((const u8 *)bytes)[i]);
	return to;
}

static char *put_local(char *to, const struct socket_address *address)
{
	const char *path = address->local.sun_path;
	size_t size = address->size - offsetof(struct sockaddr_un, sun_path);

	if (size && !*path)
		return put_bytes(put_literal(to, "@"), path + 1, size - 1);
	return put_bytes(to, path, strnlen(path, size));
}

char *put_socket_address(char *to, const struct socket_address *address)
{
	char digits[OUTBUF_NUMBER_MAX];
	u32 number = ntohs(address->in.sin_port);

	if (!address->is_whole) {
		to = put_literal(to, "family");
		number = address->family;
	} else if (address->family == AF_UNIX) {
		return put_local(to, address);
	} else if (address->family == AF_NETLINK) {
		to = put_literal(to, "netlink");
		number = address->netlink.pid;
	} else if (address->family == AF_INET) {
		to = put_host(to, &address->in.sin_addr, sizeof(struct in_addr));
	} else {
		to = put_literal(to, "[");
		to = put_host(to, &address->in6.sin6_addr, sizeof(struct in6_addr));
		to = put_literal(to, "]");
	}
	return put_bytes(put_literal(to, ":"), digits, put_unsigned(digits, number) - digits);
}
