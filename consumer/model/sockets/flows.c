// SPDX-License-Identifier: MIT
/* Flows' lives. One lasts while it is open, has a socket or is in a listener's queue. */
#include "consumer/model/parts.h"
#include "consumer/model/sockets/sockets.h"

static struct flow *flow_at(struct map_entry *entry)
{
	struct flow **place = map_value(entry);

	return place ? *place : NULL;
}

bool host_is_own(const struct model *model, const struct address *address)
{
	return address_is_loopback(address) ||
	       map_find(&model->sockets->own_hosts, address->host, sizeof(address->host));
}

/* Of one that was not seen to open. */
static enum side side_by_ports(const struct model *model, const struct ends *ends)
{
	bool is_ephemeral = address_is_ephemeral(&ends->local);

	if (listener_find(model, &ends->local))
		return SIDE_SERVER;
	if (listener_find(model, &ends->remote))
		return SIDE_CLIENT;
	if (is_ephemeral == address_is_ephemeral(&ends->remote))
		return SIDE_UNKNOWN;
	return is_ephemeral ? SIDE_CLIENT : SIDE_SERVER;
}

static struct flow *flow_new(struct model *model, const struct ends *ends)
{
	struct flow *flow = model_alloc(model, sizeof(*flow));

	if (!flow)
		return NULL;
	flow->ends = *ends;
	LIST_INSERT_HEAD(&model->sockets->all_flows, flow, link);
	model_row(model, &model->sockets->own_hosts, ends->local.host, sizeof(ends->local.host));
	return flow;
}

static struct map *map_for(const struct model *model, const struct flow *flow)
{
	return flow->is_connecting ? &model->sockets->connecting : &model->sockets->flows;
}

static struct map_entry *entry_for(const struct model *model, const struct flow *flow)
{
	if (flow->is_connecting)
		return map_find(map_for(model, flow), MAP_KEY(flow->kernel_address));
	return map_find(map_for(model, flow), &flow->ends, sizeof(flow->ends));
}

static void enter_in_map(struct model *model, struct flow *flow)
{
	struct flow *stale = flow_at(entry_for(model, flow)), **place;

	if (stale)
		flow_close(model, stale);
	if (flow->is_connecting)
		place = model_row(model, map_for(model, flow), MAP_KEY(flow->kernel_address));
	else
		place = model_row(model, map_for(model, flow), &flow->ends, sizeof(flow->ends));
	if (place)
		*place = flow;
	flow->is_open = place;
}

static void leave_map(struct model *model, struct flow *flow)
{
	if (flow->is_open)
		map_remove(map_for(model, flow), entry_for(model, flow));
	flow->is_open = false;
}

struct flow *flow_find(struct model *model, const struct ends *ends)
{
	return flow_at(map_find(&model->sockets->flows, ends, sizeof(*ends)));
}

struct flow *flow_get(struct model *model, const struct ends *ends)
{
	struct flow *flow = flow_find(model, ends);

	if (flow)
		return flow;
	flow = flow_new(model, ends);
	if (!flow)
		return NULL;
	flow->side = side_by_ports(model, ends);
	enter_in_map(model, flow);
	return flow;
}

struct flow *flow_mirror(struct model *model, const struct flow *flow)
{
	return flow_find(model, &(struct ends){ flow->ends.remote, flow->ends.local });
}

struct flow *flow_begin_connect(struct model *model, const struct ends *ends, u64 kernel_address)
{
	struct flow *flow = flow_new(model, ends);

	if (!flow)
		return NULL;
	flow->side = SIDE_CLIENT;
	flow->is_connecting = true;
	flow->kernel_address = kernel_address;
	enter_in_map(model, flow);
	return flow;
}

struct flow *flow_find_connecting(struct model *model, u64 kernel_address)
{
	return flow_at(map_find(&model->sockets->connecting, MAP_KEY(kernel_address)));
}

void flow_end_connect(struct model *model, struct flow *flow, const struct ends *ends)
{
	leave_map(model, flow);
	flow->is_connecting = false;
	flow->ends = *ends;
	enter_in_map(model, flow);
}

void flow_free_if_unused(struct model *model, struct flow *flow)
{
	const struct connection news = { NULL, flow };

	if (flow->is_open || flow->socket || flow->queued_time)
		return;
	model_tell(model, connection, &news);
	LIST_REMOVE(flow, link);
	free(flow);
}

void flow_close(struct model *model, struct flow *flow)
{
	leave_map(model, flow);
	flow_free_if_unused(model, flow);
}

void flow_part(struct model *model, struct socket *socket)
{
	struct flow *flow = TAKE(socket->flow);

	socket->reply_note.phrase = NULL;
	if (!flow)
		return;
	flow->socket = NULL;
	flow_free_if_unused(model, flow);
}

void flow_join(struct model *model, struct flow *flow, struct socket *socket)
{
	if (socket->flow == flow)
		return;
	flow_part(model, socket);
	if (flow->socket)
		flow->socket->flow = NULL;
	flow->socket = socket;
	socket->flow = flow;
	socket->protocol = PROTOCOL_TCP;
	if (socket->side != SIDE_CLIENT && socket->side != SIDE_SERVER)
		socket->side = flow->side;
}

void flows_check(struct model *model)
{
	struct sockets *sockets = model->sockets;
	struct listener *listener;
	struct socket *socket;

	if (likely(sockets->whole_since == model->whole_since))
		return;
	sockets->whole_since = model->whole_since;
	map_for_each(listener, &sockets->listeners) {
		listener_empty(model, listener, UINT64_MAX);
		listener->socket = NULL;
	}
	for (struct flow *at = LIST_FIRST(&sockets->all_flows), *next; at; at = next) {
		next = LIST_NEXT(at, link);
		flow_close(model, at);
	}
	LIST_FOREACH(socket, &sockets->all, link)
		socket_stop_asking(socket);
}
