// SPDX-License-Identifier: GPL-2.0-only
#include <linux/file.h>
#include <linux/in6.h>
#include <linux/netlink.h>
#include <linux/uaccess.h>
#include <linux/un.h>
#include <net/ipv6.h>

#include "kmod/probes/sockaddr.h"

union address {
	struct sockaddr_storage any;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
	struct sockaddr_nl netlink;
	struct sockaddr_un local;
};

/* Programs leave the rest as they found it, so it may hold their data. */
static u32 meaningful_size(const union address *address, u32 size)
{
	const u32 head = sizeof(sa_family_t);

	switch (address->any.ss_family) {
	case AF_INET:
		return size < sizeof(address->in) ? head :
						    offsetofend(struct sockaddr_in, sin_addr);
	case AF_INET6:
		if (size >= sizeof(address->in6))
			return sizeof(address->in6);
		return size < SIN6_LEN_RFC2133 ? head : SIN6_LEN_RFC2133;
	case AF_NETLINK:
		return size < sizeof(address->netlink) ? head : sizeof(address->netlink);
	case AF_UNIX:
		size = min_t(u32, size, sizeof(address->local));
		/* An abstract name begins with a NUL, and every byte of it counts. */
		if (size == head || !address->local.sun_path[0])
			return size;
		return head + strnlen(address->local.sun_path, size - head);
	default:
		return head;
	}
}

static u8 *put_sequence(u8 *at, const union address *address, u32 size)
{
	u16 count = meaningful_size(address, size);

	memcpy(at, &count, sizeof(count));
	memcpy(at + sizeof(count), address, count);
	return at + sizeof(count) + count;
}

u8 *rubato_sockaddr_put(u8 *at, unsigned long address, u32 size)
{
	union address copy;

	if (size < sizeof(sa_family_t) || size > sizeof(copy) ||
	    copy_from_user_nofault(&copy, (const void __user *)address, size))
		return NULL;
	if (copy.any.ss_family == AF_NETLINK)
		copy.netlink.nl_pad = 0;
	return put_sequence(at, &copy, size);
}

/* kernel_getsockname() may sleep. These members change only while a socket is being connected. */
static u8 *put_end(u8 *at, const struct sock *socket, bool remote)
{
	__be16 port = remote ? socket->sk_dport : htons(socket->sk_num);
	union address end = {};

	end.any.ss_family = socket->sk_family;
	end.in.sin_port = port;
	if (socket->sk_family == AF_INET)
		end.in.sin_addr.s_addr = remote ? socket->sk_daddr : socket->sk_rcv_saddr;
#if IS_ENABLED(CONFIG_IPV6)
	else
		end.in6.sin6_addr = remote ? socket->sk_v6_daddr : socket->sk_v6_rcv_saddr;
#endif
	return put_sequence(at, &end, sizeof(end.in6));
}

static bool has_ends(const struct sock *socket)
{
	return socket && (socket->sk_family == AF_INET || socket->sk_family == AF_INET6) &&
	       socket->sk_dport && socket->sk_num;
}

u8 *rubato_sockaddr_put_ends(u8 *at, int fd)
{
	struct file *file = IS_ENABLED(CONFIG_INET) ? fget(fd) : NULL;
	const struct socket *socket;
	u8 *end = NULL;

	if (!file)
		return NULL;
	socket = sock_from_file(file);
	if (socket && has_ends(socket->sk))
		end = put_end(put_end(at, socket->sk, false), socket->sk, true);
	/* Even the last one does not sleep: the task closes the file on its way out. */
	fput(file);
	return end;
}
