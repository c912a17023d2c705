// SPDX-License-Identifier: MIT
/* Listening TCP sockets, and their queues. accept() takes connections in the order of coming. */
#include "consumer/model/sockets/sockets.h"

static struct listener *listener_at(const struct model *model, const struct address *address)
{
	struct listener *listener =
		map_value(map_find(&model->sockets->listeners, address, sizeof(*address)));

	return listener && listener->is_open ? listener : NULL;
}

struct listener *listener_find(const struct model *model, const struct address *address)
{
	struct listener *exact = listener_at(model, address);
	const struct address any = address_wildcard(address);

	if (exact || !host_is_own(model, address))
		return exact;
	/* One on :: takes IPv4 too. */
	return listener_at(model, &any) ?:
		       listener_at(model, &(struct address){ .port = address->port });
}

struct listener *listener_open(struct model *model, const struct address *address,
			       struct socket *socket)
{
	struct listener *listener = model_row(model, &model->sockets->listeners, address,
					      sizeof(*address));

	if (!listener)
		return NULL;
	listener_empty(model, listener, UINT64_MAX);
	*listener = (struct listener){ *address, .is_open = true, .is_shared = listener->is_open,
				       .limit = -1 };
	TAILQ_INIT(&listener->queue);
	if (!socket)
		return listener;
	socket->listener = listener;
	socket->protocol = PROTOCOL_TCP;
	socket->side = SIDE_SERVER;
	if (!listener->is_shared)
		listener->socket = socket;
	return listener;
}

void listener_close(struct model *model, const struct address *address)
{
	struct listener *listener = listener_at(model, address);

	if (!listener || listener->is_shared)
		return;
	listener_empty(model, listener, UINT64_MAX);
	listener->socket = NULL;
	listener->is_open = false;
}

/* The queue */

void listener_queue(struct model *model, struct listener *listener, struct flow *flow)
{
	if (!listener->socket || flow->queued_time || listener->waiting >= QUEUE_MAX)
		return;
	flow->queued_time = model->now;
	TAILQ_INSERT_TAIL(&listener->queue, flow, in_queue);
	listener->waiting++;
}

static void take_first(struct model *model, struct listener *listener, struct socket *taker)
{
	struct flow *flow = TAILQ_FIRST(&listener->queue);

	if (!--listener->waiting)
		listener->is_muddled = false;
	if (listener->unseen) {
		listener->unseen--;
		return;
	}
	TAILQ_REMOVE(&listener->queue, flow, in_queue);
	flow->queued_time = 0;
	if (taker)
		flow_join(model, flow, taker);
	flow_free_if_unused(model, flow);
}

void listener_accept(struct model *model, struct listener *listener, const struct call *call,
		     struct socket *accepted)
{
	bool overlaps = listener->accept_time > call->when.start;

	listener->accept_time = call->when.end;
	if (!listener->waiting)
		return;
	/* Calls that overlap may return in another order than they took their connections. */
	listener->is_muddled |= overlaps && listener->waiting > 1;
	take_first(model, listener, listener->is_muddled ? NULL : accepted);
}

void listeners_muddle(struct model *model)
{
	struct listener *listener;

	map_for_each(listener, &model->sockets->listeners)
		listener->is_muddled = listener->waiting;
}

void listener_empty(struct model *model, struct listener *listener, u64 before)
{
	while (listener->unseen ||
	       (listener->waiting && TAILQ_FIRST(&listener->queue)->queued_time < before))
		take_first(model, listener, NULL);
}

struct backlog listener_backlog(const struct listener *listener)
{
	/* The kernel takes one more than it is asked to. */
	return (struct backlog){ listener->waiting,
				 listener->limit >= 0 && listener->waiting > listener->limit };
}
