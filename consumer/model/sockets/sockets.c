// SPDX-License-Identifier: MIT
/* Sockets' lives, and the part as a whole. */
#include "consumer/model/sockets/sockets.h"

#include "consumer/model/files/processes.h"
#include "consumer/model/parts.h"

const char *protocol_name(enum protocol protocol)
{
	static const char *const names[PROTOCOL_OTHER + 1] = {
		[PROTOCOL_TCP] = "tcp",
		[PROTOCOL_UDP] = "udp",
		[PROTOCOL_UNIX] = "unix",
	};

	return names[protocol];
}

struct socket *socket_of_file(struct model *model, struct file *file)
{
	/* Any other is shared by all that have its name. */
	if (!file || !file->solution)
		return NULL;
	if (file->socket)
		return file->socket;
	file->socket = model_alloc(model, sizeof(*file->socket));
	if (!file->socket)
		return NULL;
	file->socket->files = 1;
	LIST_INSERT_HEAD(&model->sockets->all, file->socket, link);
	return file->socket;
}

struct socket *socket_in_use(struct model *model, struct actor *actor)
{
	const struct call *call = actor ? &actor->call : NULL;
	const struct file *file;

	if (!call || !call->syscall || call->when.start < model->whole_since || !model->files)
		return NULL;
	switch (call->syscall->on_sockets) {
	case SOCKET_NOTHING:
	case SOCKET_CREATE:
	case SOCKET_PAIR:
	case SOCKET_POLL:
		return NULL;
	case SOCKET_BIND:
	case SOCKET_CONNECT:
	case SOCKET_LISTEN:
	case SOCKET_ACCEPT:
		return socket_of_file(model, process_file(model, actor, (s32)actor->arguments[0]));
	default:
		file = call->copied_to ?: call->file;
		return file ? file->socket : NULL;
	}
}

void socket_stop_asking(struct socket *socket)
{
	if (TAKE(socket->asker))
		LIST_REMOVE(socket, among_asked);
}

void socket_ask(struct model *model, struct socket *socket, struct actor *asker, u64 time)
{
	if (!socket->asker)
		socket->asked_time = time;
	socket_stop_asking(socket);
	socket->asker = asker;
	LIST_INSERT_HEAD(&talker_of(model, asker)->asked, socket, among_asked);
}

void socket_take_port(struct model *model, struct socket *socket, const struct address *local)
{
	struct port *port = model_row(model, &model->sockets->ports, MAP_KEY(local->port));

	socket->ends.local = *local;
	/* Even if it speaks first, as to announce itself. */
	if (!address_is_ephemeral(local) && (socket->is_bound || !socket->is_made))
		socket->side = SIDE_SERVER;
	if (!port)
		return;
	port->number = local->port;
	port->socket = socket;
}

const struct address *socket_remote(const struct socket *socket)
{
	const struct ends *ends = socket->flow ? &socket->flow->ends : &socket->ends;

	return ends->remote.port ? &ends->remote : NULL;
}

struct who socket_owner(const struct model *model, const struct socket *socket)
{
	struct actor **holder;

	if (!socket)
		return (struct who){ 0 };
	if (socket->user.tid || socket->holder <= 0)
		return socket->user;
	holder = map_value(map_find(&model->tids, MAP_KEY(socket->holder)));
	return holder && *holder ? (*holder)->who : socket->user;
}

static void tell_socket(struct model *model, const struct socket *socket)
{
	const struct connection news = { socket, socket->flow };

	model_tell(model, connection, &news);
}

void sockets_drop(struct model *model, struct socket *socket)
{
	struct port *port =
		map_value(map_find(&model->sockets->ports, MAP_KEY(socket->ends.local.port)));

	if (--socket->files)
		return;
	tell_socket(model, socket);
	/* It may outlive the socket, and be told again. */
	if (socket->flow) {
		socket->flow->counts = socket->flow->connect.counts = false;
		socket->flow->retransmits = socket->flow->resets = 0;
	}
	flow_part(model, socket);
	socket_stop_asking(socket);
	if (socket->listener && socket->listener->socket == socket) {
		listener_empty(model, socket->listener, UINT64_MAX);
		socket->listener->socket = NULL;
	}
	if (port && port->socket == socket)
		port->socket = NULL;
	LIST_REMOVE(socket, link);
	free(socket);
}

/* The part as a whole */

static void on_forget(void *self, struct actor *actor)
{
	struct talker *talker = talker_of(self, actor);

	while (!LIST_EMPTY(&talker->asked))
		socket_stop_asking(LIST_FIRST(&talker->asked));
}

/* If nobody listens to `settled`, waits are still to be counted. */
static void on_wait(void *self, const struct wait *wait)
{
	struct wait copy = *wait;

	sockets_note(self, &copy);
}

/* Without all of these, a number would be taken for a socket that it no longer is. */
static bool has_calls(const struct model *model)
{
	return model->has.descriptor_calls && model_has(model, "syscalls:sys_exit_socket", NULL);
}

bool sockets_are_recorded(const struct model *model)
{
	return has_calls(model) || model_has(model, "sock:inet_sock_set_state", NULL);
}

static void sockets_new(struct model *model)
{
	struct sockets *sockets = model->sockets = model_alloc(model, sizeof(*sockets));

	if (!sockets)
		return;
	sockets->place = model_reserve(model, sizeof(struct talker), sizeof(struct arrival));
	sockets->flows.value_size = sockets->connecting.value_size = sizeof(struct flow *);
	sockets->listeners.value_size = sizeof(struct listener);
	sockets->ports.value_size = sizeof(struct port);
	sockets->has.calls = has_calls(model);
	if (!sockets->has.calls)
		return;
	files_follow(model);
	model_listen(model, call, exchanges_take_call, model);
	model_listen(model, forget, on_forget, model);
	if (!model->topics.settled.count)
		model_listen(model, wait, on_wait, model);
}

void sockets_bind(struct model *model)
{
	/* Only subscriptions to events are lost when the model moves. */
	if (!model->sockets && (has_calls(model) || model->topics.connection.count))
		sockets_new(model);
	if (model->sockets)
		packets_bind(model);
}

void sockets_finish(struct model *model)
{
	const struct socket *socket;
	const struct flow *flow;

	if (!model->sockets)
		return;
	LIST_FOREACH(socket, &model->sockets->all, link)
		tell_socket(model, socket);
	LIST_FOREACH(flow, &model->sockets->all_flows, link) {
		const struct connection news = { NULL, flow };

		if (!flow->socket)
			model_tell(model, connection, &news);
	}
}

void sockets_release(struct model *model)
{
	struct sockets *sockets = model->sockets;

	if (!sockets)
		return;
	for (struct socket *at = LIST_FIRST(&sockets->all), *next; at; at = next) {
		next = LIST_NEXT(at, link);
		free(at);
	}
	for (struct flow *at = LIST_FIRST(&sockets->all_flows), *next; at; at = next) {
		next = LIST_NEXT(at, link);
		free(at);
	}
	map_release(&sockets->flows);
	map_release(&sockets->connecting);
	map_release(&sockets->listeners);
	map_release(&sockets->ports);
	map_release(&sockets->own_hosts);
	free(sockets);
}
