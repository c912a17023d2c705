// SPDX-License-Identifier: MIT
/* The sockets that were open when the recorder listed them: see docs/format.md. */
#include <netinet/tcp.h>

#include "consumer/model/parts.h"
#include "consumer/model/sockets/sockets.h"

enum {
	LISTED_INODE,
	LISTED_STATE,
	LISTED_WAITING
};

static void list_listener(struct model *model, struct socket *socket, const struct address *address,
			  const u64 *numbers)
{
	struct listener *listener =
		map_value(map_find(&model->sockets->listeners, address, sizeof(*address)));
	u64 inode = numbers[LISTED_INODE];

	/* What the events have told stands. */
	if (listener && listener->socket && (!listener->inode || listener->inode == inode)) {
		listener->inode = inode;
		return;
	}
	/* Its queue was lost with some events. */
	if (listener && !listener->socket && !listener->is_shared)
		listener_close(model, address);
	listener = listener_open(model, address, socket);
	if (!listener)
		return;
	listener->inode = inode;
	if (listener->socket)
		listener->waiting = listener->unseen = MIN(numbers[LISTED_WAITING], QUEUE_MAX);
}

static void list_tcp(struct model *model, struct socket *socket, const struct ends *ends,
		     const u64 *numbers)
{
	struct flow *flow;

	if (numbers[LISTED_STATE] == TCP_LISTEN) {
		list_listener(model, socket, &ends->local, numbers);
		return;
	}
	flow = flow_get(model, ends);
	if (!flow)
		return;
	/* The listeners are listed first, and none has its port. */
	if (!flow->side && ends->local.port > ends->remote.port)
		flow->side = SIDE_CLIENT;
	if (!flow->socket || !flow->socket->is_made)
		flow_join(model, flow, socket);
}

static void list_udp(struct model *model, struct socket *socket, const struct ends *ends)
{
	if (socket->ends.local.port)
		return;
	socket_take_port(model, socket, &ends->local);
	socket->ends.remote = ends->remote;
	if (!socket->side && ends->remote.port)
		socket->side = SIDE_CLIENT;
}

static bool parse_ends(const char *text, struct ends *ends)
{
	char local[64], remote[64];

	return sscanf(text, "%63s %63s", local, remote) == 2 &&
	       address_parse(local, &ends->local) && address_parse(remote, &ends->remote);
}

void sockets_list(struct model *model, const char *word, const u64 *numbers, const char *text)
{
	enum protocol protocol = PROTOCOL_TCP;
	struct socket *socket;
	struct ends ends;

	while (protocol < PROTOCOL_OTHER && strcmp(word, protocol_name(protocol)) != 0)
		protocol++;
	if (!model->sockets || protocol == PROTOCOL_OTHER)
		return;
	flows_check(model);
	socket = socket_of_file(model, file_of_socket(model, numbers[LISTED_INODE]));
	if (!socket)
		return;
	socket->protocol = protocol;
	if (protocol == PROTOCOL_UNIX && *text) {
		/* What a listener accepts has its name, and a client seldom has any. */
		socket->side = SIDE_SERVER;
		socket->path = model_string(model, text);
	} else if (protocol == PROTOCOL_TCP && parse_ends(text, &ends)) {
		list_tcp(model, socket, &ends, numbers);
	} else if (protocol == PROTOCOL_UDP && parse_ends(text, &ends)) {
		list_udp(model, socket, &ends);
	}
}

void sockets_hold(struct socket *socket, s32 pid)
{
	socket->holder = !socket->holder || socket->holder == pid ? pid : -1;
}

static void take_over(struct model *model, struct socket *to, struct socket *from)
{
	if (from->asker && to->side != SIDE_SERVER)
		socket_ask(model, to, from->asker, from->asked_time);
	if (from->user.tid)
		to->user = from->user;
	to->side = to->side ?: from->side;
	to->path = to->path ?: from->path;
	to->was_answered |= from->was_answered;
	to->counts |= from->counts;
	to->sent_bytes += from->sent_bytes;
	to->received_bytes += from->received_bytes;
	to->waits += from->waits;
	to->waited_ns += from->waited_ns;
	to->waited_error = error_sum(to->waited_error, from->waited_error);
	from->counts = false;
}

void sockets_solve(struct model *model, struct file *mystery, struct socket *listed)
{
	struct socket *guessed = mystery->socket;

	mystery->socket = listed;
	listed->files++;
	if (!guessed)
		return;
	take_over(model, listed, guessed);
	sockets_drop(model, guessed);
}
