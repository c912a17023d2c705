// SPDX-License-Identifier: MIT
/* What held a socket up, and the words for a wait on it. */
#include <stdarg.h>

#include "consumer/model/parts.h"
#include "consumer/model/sockets/sockets.h"

#define PHRASE_MAX 512

enum trouble {
	TROUBLE_NONE,
	TROUBLE_UNIX_QUEUE,
	TROUBLE_DROP,
	TROUBLE_RESENT,
	TROUBLE_REPLY_RESENT,
	TROUBLE_WINDOW
};

static const char queue_advice[] =
	"Have the server accept connections sooner, or raise its backlog in listen() and "
	"net.core.somaxconn.";
static const char loss_advice[] =
	"Look for packet loss, a firewall or a full queue on the way, as with `ss -ti` and `nstat`.";
static const char window_advice[] = "Find out why the receiver reads slowly. A larger receive "
				    "buffer there helps only with bursts.";
static const char drop_advice[] = "Have the receiver read sooner, or give its socket a larger "
				  "buffer with SO_RCVBUF and net.core.rmem_max.";

static enum socket_call call_of(const struct wait *wait)
{
	return wait->actor->call.syscall->on_sockets;
}

/* One early in a long wait does not account for it. */
static bool was_resent_late(const struct flow *flow, const struct wait *wait)
{
	if (!flow || !flow->resends)
		return false;
	return flow->resend_time >= wait->when.start + when_length(&wait->when) / 2;
}

static enum trouble trouble_of(struct model *model, const struct wait *wait,
			       const struct socket *socket)
{
	const struct flow *flow = socket->flow;

	if (socket->protocol == PROTOCOL_UNIX && call_of(wait) == SOCKET_CONNECT)
		return TROUBLE_UNIX_QUEUE;
	if (socket->drop_time && socket->drop_time >= socket->last_send_time)
		return TROUBLE_DROP;
	if (!flow)
		return TROUBLE_NONE;
	/* A receiver that has no room may drop data too. */
	if (flow->window_closed_time > wait->when.start)
		return TROUBLE_WINDOW;
	if (was_resent_late(flow, wait) || (flow->is_open && flow->is_connecting && flow->resends))
		return TROUBLE_RESENT;
	if (model->sockets->has_resends && socket->side == SIDE_CLIENT &&
	    was_resent_late(flow_mirror(model, flow), wait))
		return TROUBLE_REPLY_RESENT;
	return TROUBLE_NONE;
}

bool trouble_explains(struct model *model, const struct wait *wait, const struct socket *socket)
{
	enum trouble trouble = trouble_of(model, wait, socket);

	return trouble && trouble != TROUBLE_WINDOW;
}

/* The task at its other end, or nobody. */
static struct who socket_peer(struct model *model, const struct socket *socket)
{
	const struct flow *mirror = socket->flow ? flow_mirror(model, socket->flow) : NULL;
	const struct port *port = NULL;

	if (mirror && mirror->socket)
		return socket_owner(model, mirror->socket);
	if (socket->side == SIDE_CLIENT && socket->flow && socket->flow->listener)
		return socket_owner(model, socket->flow->listener->socket);
	if (socket->protocol == PROTOCOL_UDP)
		port = map_value(
			map_find(&model->sockets->ports, MAP_KEY(socket->ends.remote.port)));
	return port && port->socket ? socket_owner(model, port->socket) : socket->answerer;
}

/* Words */

PRINTF_LIKE(2) static const char *say(struct model *model, const char *format, ...)
{
	char phrase[PHRASE_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(phrase, sizeof(phrase), format, arguments);
	va_end(arguments);
	return model_string(model, phrase);
}

static const char *peer_name(struct model *model, const struct socket *socket)
{
	const struct address *remote = socket_remote(socket);

	if (remote)
		return address_name(model, remote);
	return socket->side == SIDE_SERVER ? NULL : socket->path;
}

static bool was_connecting(const struct wait *wait, const struct socket *socket)
{
	const struct flow *flow = socket->flow;

	if (call_of(wait) == SOCKET_CONNECT)
		return true;
	if (!flow)
		return socket->is_connecting;
	return flow->is_connecting || flow->connect.end > wait->when.start;
}

static struct note note_for(struct model *model, const struct wait *wait, struct socket *socket)
{
	const char *name = peer_name(model, socket);

	if (was_connecting(wait, socket))
		return (struct note){ name,
				      name ? say(model, "for a connection to %s", name) : NULL };
	if (call_sends(&wait->actor->call))
		return (struct note){ name, name ? say(model, "for room to send to %s", name) :
						   "for room to send" };
	if (!socket->asker)
		return (struct note){ name, name ? say(model, "for data from %s", name) : NULL };
	if (!name)
		return (struct note){ NULL, "for a reply" };
	socket->reply_note = (struct note){ name, say(model, "for a reply from %s", name) };
	return socket->reply_note;
}

void words_for_peer(struct model *model, struct wait *wait, struct socket *socket)
{
	if (socket->reply_note.phrase && socket->asker && !call_sends(&wait->actor->call))
		wait->note = socket->reply_note;
	else
		wait->note = note_for(model, wait, socket);
}

void words_for_local_peer(struct model *model, struct wait *wait, const struct socket *socket)
{
	wait->author = socket_peer(model, socket);
	if (!wait->author.serial)
		wait->note.advice = "Find out what held up the peer, which is on this machine.";
}

static const char *times(struct model *model, u32 count)
{
	return count == 1 ? "once" : say(model, "%u times", count);
}

static const char *tell_resends(struct model *model, struct wait *wait, const struct socket *socket)
{
	const struct flow *flow = socket->flow;
	const struct backlog *backlog = &flow->refused;
	const char *fact = say(model, "%s was sent again %s", flow->resent_syn ? "the SYN" : "data",
			       times(model, flow->resends));

	wait->note.advice = backlog->waiting ? queue_advice : loss_advice;
	if (!backlog->waiting)
		return fact;
	wait->author = socket_owner(model, flow->listener ? flow->listener->socket : NULL);
	return say(model, "%s, %s %u connection%s waiting to be accepted", fact,
		   backlog->is_full ? "as the listener's queue was full, with" :
				      "while the listener had",
		   backlog->waiting, backlog->waiting == 1 ? "" : "s");
}

static const char *tell_trouble(struct model *model, struct wait *wait, const struct socket *socket,
				enum trouble trouble)
{
	switch (trouble) {
	case TROUBLE_UNIX_QUEUE:
		wait->author = wait->waker.task;
		wait->note.advice = queue_advice;
		return "the listener's queue was full";
	case TROUBLE_DROP:
		wait->author = socket_peer(model, socket);
		wait->note.advice = drop_advice;
		return "the request was dropped, as the receiver's queue was full";
	case TROUBLE_RESENT:
		return tell_resends(model, wait, socket);
	case TROUBLE_REPLY_RESENT:
		wait->note.advice = loss_advice;
		return say(model, "the reply was sent again %s",
			   times(model, flow_mirror(model, socket->flow)->resends));
	default:
		wait->author = socket_peer(model, socket);
		wait->note.advice = window_advice;
		return "the receiver's window was closed";
	}
}

bool words_for_trouble(struct model *model, struct wait *wait, struct socket *socket, bool by_task)
{
	enum trouble trouble = trouble_of(model, wait, socket);
	const char *fact;

	if (!trouble)
		return false;
	words_for_peer(model, wait, socket);
	fact = tell_trouble(model, wait, socket, trouble);
	wait->note.phrase = say(model, "%s: %s", wait->note.phrase ?: "for a connection", fact);
	/* As with a full pipe, the path is to go on to what kept the reader from reading. */
	if (trouble != TROUBLE_WINDOW || !by_task)
		wait->reason = REASON_NETWORK;
	return true;
}
