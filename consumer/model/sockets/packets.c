// SPDX-License-Identifier: MIT
/* What the events of TCP and UDP tell. */
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "consumer/model/parts.h"
#include "consumer/model/sockets/sockets.h"

struct packet {
	/* Some events have both of each pair, and then the second has either kind of host. */
	union {
		struct field_value saddr;
		struct field_value saddr_v6;
	};
	union {
		struct field_value daddr;
		struct field_value daddr_v6;
		struct field_value dst;
	};
	s64 sport;
	union {
		s64 dport;
		s64 lport;
	};
	s64 skaddr;
	s64 oldstate;
	s64 newstate;
	union {
		s64 protocol;
		s64 proto;
	};
	s64 snd_wnd;
};

#define PORTS NUMBER_FIELD(packet, sport), NUMBER_FIELD(packet, dport)
#define ENDS PORTS, BYTES_FIELD(packet, saddr), BYTES_FIELD(packet, daddr)
#define ENDS_V6 PORTS, BYTES_FIELD(packet, saddr_v6), BYTES_FIELD(packet, daddr_v6)

static const struct event_field state_fields[] = {
	ENDS_V6,
	NUMBER_FIELD(packet, skaddr),
	NUMBER_FIELD(packet, oldstate),
	NUMBER_FIELD(packet, newstate),
	NUMBER_FIELD(packet, protocol),
	{ 0 },
};
static const struct event_field flow_fields[] = { ENDS_V6, NUMBER_FIELD(packet, skaddr), { 0 } };
static const struct event_field ends_fields[] = { ENDS, { 0 } };
static const struct event_field segment_fields[] = {
	ENDS,
	NUMBER_FIELD(packet, snd_wnd),
	{ 0 },
};
static const struct event_field port_fields[] = { NUMBER_FIELD(packet, lport), { 0 } };

static const struct event_field route_fields[] = {
	PORTS,
	BYTES_FIELD(packet, dst),
	NUMBER_FIELD(packet, proto),
	{ 0 },
};

static struct ends ends_of(const struct packet *packet)
{
	return (struct ends){ address_from(&packet->saddr, packet->sport),
			      address_from(&packet->daddr, packet->dport) };
}

/* Arrivals */

static void arrive(struct model *model, const struct event *event, const struct ends *ends)
{
	struct arrival *arrival = cpu_data(event->cpu, model->sockets->place);

	*arrival = (struct arrival){ event->time, *ends };
}

const struct ends *packets_arrival(const struct model *model)
{
	const struct event *event = model->event;
	const struct arrival *arrival;
	u64 since = UINT64_MAX;

	if (!event)
		return NULL;
	arrival = cpu_data(event->cpu, model->sockets->place);
	/* A task takes in what has come while it held the socket. */
	if (event->cpu->depth)
		since = event->cpu->open[event->cpu->depth - 1].handling.when.start;
	else if (event->actor && event->actor->call.syscall)
		since = event->actor->call.when.start;
	return arrival->time >= since ? &arrival->ends : NULL;
}

/* The socket whose sending has brought this event about, on the loopback. */
static struct socket *socket_sending(struct model *model, const struct event *event)
{
	const struct cpu *cpu = event->cpu;
	struct actor *actor = event->actor;

	if (!actor || !actor->call.syscall || !call_sends(&actor->call))
		return NULL;
	if (!cpu->depth || cpu->open[cpu->depth - 1].handling.sender != actor->who.serial)
		return NULL;
	return socket_of_file(model, actor->call.copied_to ?: actor->call.file);
}

static void on_segment(void *self, const struct event *event, const void *fields)
{
	const struct packet *packet = fields;
	const struct ends ends = ends_of(packet);
	struct model *model = self;
	struct flow *flow;

	flows_check(model);
	arrive(model, event, &ends);
	flow = flow_get(model, &ends);
	/* That is the window as it was until this segment. */
	if (flow && !packet->snd_wnd)
		flow->window_closed_time = event->time;
}

/* States */

static void knock(struct model *model, struct flow *flow)
{
	flow->listener = listener_find(model, &flow->ends.remote);
	flow->met = flow->listener ? listener_backlog(flow->listener) : (struct backlog){ 0 };
}

static void begin_connect(struct model *model, const struct event *event, const struct ends *ends,
			  u64 kernel_address)
{
	struct flow *flow = flow_begin_connect(model, ends, kernel_address);
	struct socket *socket = socket_in_use(model, event->actor);

	if (!flow)
		return;
	flow->connect = when_from(event);
	flow->connect.extent = EXTENT_UNFINISHED;
	flow->counts = event->counts;
	knock(model, flow);
	if (socket)
		flow_join(model, flow, socket);
}

static void end_connect(struct model *model, const struct event *event, const struct ends *ends,
			const struct packet *packet)
{
	struct flow *flow = flow_find_connecting(model, packet->skaddr);

	if (!flow)
		return;
	flow_end_connect(model, flow, ends);
	if (packet->newstate != TCP_ESTABLISHED)
		return;
	when_end(model, &flow->connect, event);
	knock(model, flow);
}

static void begin_listening(struct model *model, const struct event *event,
			    const struct address *address)
{
	struct socket *socket = socket_in_use(model, event->actor);
	struct listener *listener = listener_open(model, address, socket);

	if (!listener || !socket)
		return;
	listener->limit = (s32)event->actor->arguments[1];
	socket->user = event->actor->who;
}

static void take_in(struct model *model, const struct event *event, const struct ends *ends)
{
	struct flow *flow = flow_get(model, ends);

	if (!flow)
		return;
	flow->side = SIDE_SERVER;
	flow->counts = event->counts;
	flow->listener = listener_find(model, &ends->local);
	if (flow->listener)
		listener_queue(model, flow->listener, flow);
}

static void on_state(void *self, const struct event *event, const void *fields)
{
	const struct packet *packet = fields;
	const struct ends ends = ends_of(packet);
	struct model *model = self;
	struct flow *flow;

	if (packet->protocol != IPPROTO_TCP)
		return;
	flows_check(model);
	arrive(model, event, &ends);
	if (packet->newstate == TCP_SYN_SENT)
		begin_connect(model, event, &ends, packet->skaddr);
	else if (packet->oldstate == TCP_SYN_SENT)
		end_connect(model, event, &ends, packet);
	else if (packet->oldstate == TCP_SYN_RECV && packet->newstate == TCP_ESTABLISHED)
		take_in(model, event, &ends);
	else if (packet->newstate == TCP_LISTEN)
		begin_listening(model, event, &ends.local);
	else if (packet->oldstate == TCP_LISTEN && packet->newstate == TCP_CLOSE)
		listener_close(model, &ends.local);
	flow = flow_find(model, &ends);
	if (flow && packet->newstate == TCP_CLOSE)
		flow_close(model, flow);
	else if (flow)
		flow->is_closing = packet->newstate != TCP_ESTABLISHED;
}

/* Trouble */

static struct flow *flow_of(struct model *model, const struct packet *packet)
{
	const struct ends ends = ends_of(packet);

	flows_check(model);
	return flow_find_connecting(model, packet->skaddr) ?: flow_find(model, &ends);
}

static void on_retransmit(void *self, const struct event *event, const void *fields)
{
	const struct ends ends = ends_of(fields);
	struct model *model = self;
	struct flow *flow = flow_of(model, fields) ?: flow_get(model, &ends);

	if (!flow)
		return;
	if (flow->resent_syn != flow->is_connecting ||
	    (flow->socket && flow->socket->last_send_time > flow->resend_time))
		flow->resends = 0;
	model->sockets->has_resends = true;
	flow->resends++;
	flow->resend_time = event->time;
	flow->resent_syn = flow->is_connecting;
	flow->retransmits += event->counts;
	flow->counts |= event->counts;
	flow->refused = (struct backlog){ 0 };
	if (flow->side == SIDE_CLIENT && !flow_mirror(model, flow)) {
		flow->refused = flow->met;
		knock(model, flow);
	}
}

static void on_reset(void *self, const struct event *event, const void *fields)
{
	struct flow *flow = flow_of(self, fields);

	if (!flow)
		return;
	flow->resets += event->counts;
	flow->counts |= event->counts;
}

static void drop_datagram(struct model *model, const struct event *event, const struct address *to)
{
	struct port *port = model_row(model, &model->sockets->ports, MAP_KEY(to->port));
	struct socket *sender = socket_sending(model, event);

	if (!port)
		return;
	port->number = to->port;
	port->drops += event->counts;
	if (!sender || sender->protocol != PROTOCOL_UDP)
		return;
	if (!sender->ends.remote.port && sender->side != SIDE_SERVER)
		sender->ends.remote = *to;
	sender->drop_time = event->time;
	sender->drops += event->counts;
}

static void on_drop(void *self, const struct event *event, const void *fields)
{
	const struct ends ends = ends_of(fields);

	drop_datagram(self, event, &ends.remote);
}

static void on_drop_at_port(void *self, const struct event *event, const void *fields)
{
	const struct packet *packet = fields;

	drop_datagram(self, event, &(struct address){ .port = packet->lport });
}

/* Syscalls' events have no addresses. But UDP looks for a route in connect() and sendto(). */
static void on_route(void *self, const struct event *event, const void *fields)
{
	const struct packet *packet = fields;
	struct model *model = self;
	struct socket *socket;

	if (packet->proto != IPPROTO_UDP || !packet->dport || event->cpu->depth)
		return;
	socket = socket_in_use(model, event->actor);
	if (!socket || (socket->protocol && socket->protocol != PROTOCOL_UDP))
		return;
	socket->protocol = PROTOCOL_UDP;
	socket->reply_note.phrase = NULL;
	if (socket->side != SIDE_SERVER)
		socket->ends.remote = address_from(&packet->dst, packet->dport);
	if (packet->sport && !socket->ends.local.port)
		socket_take_port(model, socket, &(struct address){ .port = packet->sport });
}

void packets_bind(struct model *model)
{
	__auto_type has = &model->sockets->has;

	has->drops = model_on(model, "udp:udp_fail_queue_rcv_skb", ends_fields, on_drop, model);
	has->drops |= model_on(model, "udp:udp_fail_queue_rcv_skb", port_fields, on_drop_at_port,
			       model);
	model_on(model, "fib*:fib*_table_lookup", route_fields, on_route, model);
	has->states = model_on(model, "sock:inet_sock_set_state", state_fields, on_state, model);
	/* No flow would ever end. */
	if (!has->states)
		return;
	has->segments = model_on(model, "tcp:tcp_probe", segment_fields, on_segment, model);
	has->retransmits = model_on(model, "tcp:tcp_retransmit_skb", flow_fields, on_retransmit,
				    model);
	has->resets = model_on(model, "tcp:tcp_receive_reset", flow_fields, on_reset, model);
}
