// SPDX-License-Identifier: MIT
/* The view `net`: bytes, waits and trouble by connection, and added up by service. */
#include "consumer/analysis/views/view.h"
#include "consumer/model/sockets/sockets.h"

struct net_view {
	struct view view;
	struct table *connections;
	struct table *services;
	struct table *drops;
};

struct traffic {
	struct length waited;
	u64 waits;
	u64 sent_bytes;
	u64 received_bytes;
	struct tally connects;
	u64 retransmits;
	u64 resets;
	u64 drops;
};

/* What a connection was between. Any of the texts may be NULL. */
struct parties {
	struct who task;
	enum side side;
	const char *protocol;
	const char *path;
	struct ends ends;
};

struct service {
	const char *comm;
	const char *protocol;
	const char *address;
	enum side side;
	u64 connections;
	struct traffic traffic;
};

/* clang-format off */
#define TRAFFIC_COLUMNS \
	{ "waited_ns", "Waited", REPORT_NS }, { "waits", "Waits", REPORT_COUNT }, \
	{ "sent_bytes", "Sent", REPORT_BYTES }, { "received_bytes", "Received", REPORT_BYTES }, \
	{ "connect_ns", "Connect", REPORT_NS }, { "retransmits", "Resent", REPORT_COUNT }, \
	{ "resets", "Resets", REPORT_COUNT }, { "drops", "Drops", REPORT_COUNT }
#define TRAFFIC_CELLS(model, sum) \
	cell_if(shows_waits(model), cell_length((sum)->waited)), \
	cell_if(shows_waits(model), cell_number((sum)->waits)), \
	cell_if(shows_calls(model), cell_number((sum)->sent_bytes)), \
	cell_if(shows_calls(model), cell_number((sum)->received_bytes)), \
	cell_if((sum)->connects.count, cell_length((sum)->connects.max)), \
	cell_if((model)->sockets->has.retransmits, cell_number((sum)->retransmits)), \
	cell_if((model)->sockets->has.resets, cell_number((sum)->resets)), \
	cell_if((model)->sockets->has.drops, cell_number((sum)->drops))
/* clang-format on */

/* Without all of them, a descriptor's number may be taken for another socket's. */
static bool shows_calls(const struct model *model)
{
	return model->sockets->has.calls;
}

static bool shows_waits(const struct model *model)
{
	return shows_calls(model) && model->has.switches && model->has.wakeups;
}

static const char *side_name(enum side side)
{
	if (side == SIDE_CLIENT)
		return "client";
	return side == SIDE_SERVER ? "server" : NULL;
}

static struct traffic traffic_of(const struct connection *connection)
{
	const struct socket *socket = connection->socket;
	const struct flow *flow = connection->flow;
	struct traffic sum = { 0 };

	if (socket)
		sum = (struct traffic){ { socket->waited_ns, socket->waited_error },
					socket->waits,
					socket->sent_bytes,
					socket->received_bytes,
					.drops = socket->drops };
	if (!flow)
		return sum;
	sum.retransmits = flow->retransmits;
	sum.resets = flow->resets;
	if (flow->connect.counts && flow->connect.extent == EXTENT_WHOLE)
		tally_add(&sum.connects, length_of(&flow->connect), flow->connect.end);
	return sum;
}

static void traffic_add(struct traffic *sum, const struct traffic *more)
{
	length_add(&sum->waited, more->waited);
	sum->waits += more->waits;
	sum->sent_bytes += more->sent_bytes;
	sum->received_bytes += more->received_bytes;
	tally_merge(&sum->connects, &more->connects);
	sum->retransmits += more->retransmits;
	sum->resets += more->resets;
	sum->drops += more->drops;
}

static struct parties parties_of(const struct model *model, const struct connection *connection)
{
	const struct socket *socket = connection->socket;
	const struct flow *flow = connection->flow;

	if (!socket)
		return (struct parties){ .side = flow->side,
					 .protocol = protocol_name(PROTOCOL_TCP),
					 .ends = flow->ends };
	return (struct parties){ socket_owner(model, socket), socket->side,
				 protocol_name(socket->protocol), socket->path,
				 flow ? flow->ends : socket->ends };
}

/* A Unix socket's path is its server's address. */
static const char *end_name(struct model *model, const struct parties *parties, bool is_local)
{
	if (parties->path)
		return is_local == (parties->side == SIDE_SERVER) ? parties->path : NULL;
	return address_name(model, is_local ? &parties->ends.local : &parties->ends.remote);
}

static void add_to_service(struct net_view *view, const struct parties *parties,
			   const struct traffic *traffic)
{
	const char *address = end_name(view->view.model, parties, parties->side == SIDE_SERVER);
	struct service *service = table_row(view->services, KEY_OF(parties->task.comm),
					    KEY_OF(parties->protocol), KEY_OF(address),
					    parties->side);

	if (!service)
		return;
	service->comm = parties->task.comm;
	service->protocol = parties->protocol;
	service->address = address;
	service->side = parties->side;
	service->connections++;
	traffic_add(&service->traffic, traffic);
}

static bool is_shown(const struct model *model, const struct connection *connection)
{
	const struct socket *socket = connection->socket;

	if (socket && socket->counts && shows_calls(model))
		return socket_is_one(socket);
	if (!connection->flow || !connection->flow->counts)
		return false;
	return !model->selector.by_task;
}

static void on_connection(void *self, const struct connection *connection)
{
	struct net_view *view = self;
	struct model *model = view->view.model;
	struct traffic traffic;
	struct parties parties;

	if (!is_shown(model, connection))
		return;
	traffic = traffic_of(connection);
	parties = parties_of(model, connection);
	add_to_service(view, &parties, &traffic);
	if (!table_may_keep(view->connections->output, traffic.waited.ns))
		return;
	ADD_CELLS(view->connections, TRAFFIC_CELLS(model, &traffic), cell_text(parties.task.comm),
		  cell_if(parties.task.tid, cell_number(parties.task.tid)),
		  cell_text(side_name(parties.side)), cell_text(parties.protocol),
		  cell_text(end_name(model, &parties, true)),
		  cell_text(end_name(model, &parties, false)));
}

static void list_service(struct table *table, const struct who *task, const void *row)
{
	const struct service *service = row;

	ADD_CELLS(table, TRAFFIC_CELLS(table->model, &service->traffic),
		  cell_number(service->connections), cell_text(service->comm),
		  cell_text(side_name(service->side)), cell_text(service->protocol),
		  cell_text(service->address));
}

static void finish(struct view *base)
{
	struct table *drops = ((struct net_view *)base)->drops;
	const struct model *model = base->model;
	const struct port *port;

	if (!model->sockets)
		return;
	map_for_each(port, &model->sockets->ports) {
		struct who owner = socket_owner(model, port->socket);

		if (port->drops)
			ADD_CELLS(drops, cell_number(port->drops), cell_number(port->number),
				  cell_text(owner.comm),
				  cell_if(owner.tid, cell_number(owner.tid)));
	}
	if (!shows_waits(model) || !model->sockets->has.states)
		view_note(base, "For tasks, bytes, waits and addresses together, record with "
				"-e explain.");
}

static const struct table_type connections = {
	"net",
	"Connections",
	"waited_ns",
	COLUMNS(TRAFFIC_COLUMNS, TASK_COLUMNS, { "side", "Side", REPORT_TEXT },
		{ "protocol", "Protocol", REPORT_TEXT }, { "local", "Local", REPORT_TEXT },
		{ "remote", "Remote", REPORT_TEXT }),
};

static const struct table_type services = {
	"net.services",
	"Connections by task name and server's address",
	"waited_ns",
	COLUMNS(TRAFFIC_COLUMNS, { "connections", "Connections", REPORT_COUNT },
		{ "comm", "Task", REPORT_TEXT }, { "side", "Side", REPORT_TEXT },
		{ "protocol", "Protocol", REPORT_TEXT }, { "address", "Address", REPORT_TEXT }),
	ROWS(struct service, list_service),
	.detail = true,
};

static const struct table_type drops = {
	"net.drops",
	"Datagrams that a full receive queue dropped",
	"drops",
	COLUMNS({ "drops", "Drops", REPORT_COUNT }, { "port", "UDP port", REPORT_ID },
		TASK_COLUMNS),
	.detail = true,
};

static const char *start(struct view *base)
{
	struct net_view *view = (struct net_view *)base;

	if (!sockets_are_recorded(base->model))
		return "-e explain";
	view->connections = view_table(base, &connections);
	view->services = view_table(base, &services);
	view->drops = view_table(base, &drops);
	model_listen(base->model, connection, on_connection, view);
	return NULL;
}

const struct view_type view_net = { sizeof(struct net_view), start, finish };
