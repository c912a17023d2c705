// SPDX-License-Identifier: MIT
/* What syscalls tell: which side a socket is on, and whether it has asked for something. */
#include <netinet/in.h>

#include "consumer/model/files/processes.h"
#include "consumer/model/parts.h"
#include "consumer/model/sockets/sockets.h"

#define TYPE_MASK 0xf /* of socket()'s second argument, without its flags */
#define RESTARTED (-512) /* ERESTARTSYS: a signal came */

static const char polls[] = " epoll_pwait epoll_pwait2 epoll_wait poll ppoll ppoll_time64 pselect6"
			    " pselect6_time64 select _newselect ";

static const char *const call_names[] = {
	[SOCKET_CREATE] = " socket ",
	[SOCKET_PAIR] = " socketpair ",
	[SOCKET_BIND] = " bind ",
	[SOCKET_CONNECT] = " connect ",
	[SOCKET_LISTEN] = " listen ",
	[SOCKET_ACCEPT] = " accept accept4 ",
	[SOCKET_CLOSE] = " close ",
	[SOCKET_WRITE] = " write writev sendfile sendfile64 ",
	[SOCKET_READ] = " read readv ",
	[SOCKET_SEND] = " send sendto sendmsg sendmmsg ",
	[SOCKET_RECEIVE] = " recv recvfrom recvmsg recvmmsg recvmmsg_time64 ",
	[SOCKET_POLL] = polls,
};

u8 sockets_find_call(const struct model *model, const char *name)
{
	if (!model->sockets || !model->sockets->has.calls)
		return SOCKET_NOTHING;
	for (size_t call = SOCKET_NOTHING + 1; call < ARRAY_SIZE(call_names); call++)
		if (name_is_among(name, call_names[call]))
			return call;
	return SOCKET_NOTHING;
}

bool call_sends(const struct call *call)
{
	return call->syscall->on_sockets == SOCKET_WRITE ||
	       call->syscall->on_sockets == SOCKET_SEND;
}

/* Beginnings */

static enum protocol protocol_made_by(const struct actor *actor)
{
	u32 family = actor->arguments[0], type = actor->arguments[1] & TYPE_MASK;

	if (family == AF_UNIX)
		return PROTOCOL_UNIX;
	if (family != AF_INET && family != AF_INET6)
		return PROTOCOL_OTHER;
	if (type == SOCK_STREAM)
		return PROTOCOL_TCP;
	return type == SOCK_DGRAM ? PROTOCOL_UDP : PROTOCOL_OTHER;
}

static void create(struct model *model, const struct call *call, struct file *file)
{
	struct socket *socket = socket_of_file(model, file);

	if (!socket)
		return;
	socket->protocol = protocol_made_by(call->actor);
	socket->side = socket->protocol == PROTOCOL_OTHER ? SIDE_NEITHER : SIDE_UNTRIED;
	socket->is_made = true;
	socket->is_paired = call->syscall->on_sockets == SOCKET_PAIR;
	socket->user = call->actor->who;
}

static void connected(struct model *model, const struct call *call, struct socket *socket)
{
	if (socket->protocol == PROTOCOL_OTHER)
		return;
	/* A UDP server may connect to the client that it has heard from. */
	if (socket->side != SIDE_SERVER)
		socket->side = SIDE_CLIENT;
	socket->user = call->actor->who;
	socket->is_certain = true;
	socket->counts |= call->when.counts && socket->flow;
	socket->is_connecting = call->result == -EINPROGRESS || call->result == -EALREADY;
	if (socket->is_connecting)
		socket_ask(model, socket, call->actor, call->when.start);
	else
		socket_stop_asking(socket);
}

static void accepted(struct model *model, const struct call *call, struct socket *listening)
{
	struct listener *listener = listening->listener;
	struct socket *socket = call->result >= 0 ? socket_of_file(model, call->file) : NULL;

	talker_of(model, call->actor)->serves = true;
	listening->user = call->actor->who;
	if (listener && call->result == -EAGAIN)
		listener_empty(model, listener, call->when.start);
	if (!socket)
		return;
	socket->protocol = listening->protocol;
	socket->is_made = socket->is_certain = true;
	socket->path = listening->path;
	socket->side = SIDE_SERVER;
	socket->user = call->actor->who;
	if (listener)
		listener_accept(model, listener, call, socket);
}

/* It was blocked there as the trace began, so only its wakeup tells on which socket. */
static void accepted_unseen(struct model *model, const struct call *call)
{
	struct talker *talker = talker_of(model, call->actor);
	struct flow *flow = flow_find(model, &talker->woken_by);
	struct file *file = process_file(model, call->actor, (s32)call->result);
	struct socket *socket = socket_of_file(model, file);

	talker->serves = true;
	talker->woken_by.local.port = 0;
	if (!socket)
		return;
	socket->side = SIDE_SERVER;
	socket->is_certain = true;
	socket->user = call->actor->who;
	if (!flow)
		listeners_muddle(model);
	else if (flow->queued_time)
		listener_accept(model, flow->listener, call, socket);
	else if (!flow->socket)
		flow_join(model, flow, socket);
}

/* Data */

/*
 * A pair's ends are alike. Its maker asks if it speaks first; but another task that speaks first
 * may only be saying that it is ready for work.
 */
static enum side side_of_first_sender(const struct socket *socket, const struct actor *sender)
{
	if (socket->is_paired && socket->user.serial != sender->who.serial)
		return SIDE_NEITHER;
	return SIDE_CLIENT;
}

static u64 bytes_in(const struct call *call)
{
	/* Those count messages. */
	if (call->result <= 0 || !call->when.counts || strstr(call->syscall->name, "mmsg"))
		return 0;
	if (!strcmp(call->syscall->name, "recvfrom") && call->actor->arguments[3] & MSG_PEEK)
		return 0;
	return call->result;
}

static void sent(struct model *model, const struct call *call, struct socket *socket)
{
	if (call->result <= 0 && call->result != -EAGAIN)
		return;
	if (socket->side == SIDE_UNTRIED)
		socket->side = side_of_first_sender(socket, call->actor);
	if (socket->is_connecting && call->result > 0) {
		socket->is_connecting = false;
		socket_stop_asking(socket);
	}
	if (model->topics.connection.count)
		socket->sent_bytes += bytes_in(call);
	socket->user = call->actor->who;
	socket->last_send_time = call->when.start;
	socket->counts |= call->when.counts;
	if (socket->side == SIDE_SERVER || socket->side == SIDE_NEITHER)
		return;
	/* Another thread may have read the answer already. */
	if (socket->answer_time < call->when.start)
		socket_ask(model, socket, call->actor, call->when.start);
}

static void answered(const struct call *call, struct socket *socket)
{
	socket->was_answered |= socket->asker && !socket->is_connecting;
	socket->answer_time = call->when.end;
	socket->is_connecting = false;
	socket->idle_sleeps = 0;
	socket_stop_asking(socket);
}

static void received(struct model *model, const struct call *call, struct socket *socket)
{
	struct talker *talker = talker_of(model, call->actor);
	struct flow *flow;

	if (call->result == -EAGAIN || call->result == -EINTR || call->result <= RESTARTED)
		return;
	if (talker->woken_by.local.port && !socket->flow && socket->asker == call->actor) {
		flow = flow_find(model, &talker->woken_by);
		if (flow && !flow->socket && socket->protocol <= PROTOCOL_TCP)
			flow_join(model, flow, socket);
	}
	talker->woken_by.local.port = 0;
	if (socket->side == SIDE_UNTRIED)
		socket->side = SIDE_SERVER;
	talker->serves |= socket->side == SIDE_SERVER && !socket->is_paired;
	if (model->topics.connection.count)
		socket->received_bytes += bytes_in(call);
	socket->user = call->actor->who;
	socket->counts |= call->when.counts && call->result > 0;
	answered(call, socket);
}

static void transfer(struct model *model, const struct call *call)
{
	struct socket *socket = socket_of_file(model, call->copied_to ?: call->file);

	if (!socket)
		return;
	socket->is_certain |= call->syscall->on_sockets >= SOCKET_SEND && call->result >= 0;
	if (call_sends(call))
		sent(model, call, socket);
	else
		received(model, call, socket);
}

static void control(struct model *model, const struct call *call)
{
	struct socket *socket = socket_in_use(model, call->actor);

	if (!socket)
		return;
	switch (call->syscall->on_sockets) {
	case SOCKET_BIND:
		socket->is_bound = true;
		break;
	case SOCKET_CONNECT:
		connected(model, call, socket);
		break;
	case SOCKET_LISTEN:
		socket->side = SIDE_SERVER;
		break;
	case SOCKET_ACCEPT:
		accepted(model, call, socket);
		break;
	default:
		/* A child that closes its copy changes nothing for its parent. */
		if (socket->asker && socket->asker->process == call->actor->process)
			socket_stop_asking(socket);
	}
}

void exchanges_take_call(void *self, const struct call *call)
{
	enum socket_call kind = call->syscall->on_sockets;
	struct model *model = self;

	if (likely(!kind) || kind == SOCKET_POLL)
		return;
	flows_check(model);
	if (call->when.extent == EXTENT_HEADLESS && kind == SOCKET_ACCEPT && call->result >= 0)
		accepted_unseen(model, call);
	if (call->when.extent != EXTENT_WHOLE)
		return;
	if (kind >= SOCKET_WRITE) {
		transfer(model, call);
	} else if (kind > SOCKET_PAIR) {
		control(model, call);
	} else if (call->result >= 0) {
		create(model, call, call->file);
		if (kind == SOCKET_PAIR)
			create(model, call, model->files->twin);
	}
}
