/* SPDX-License-Identifier: MIT */
/*
 * Who talks to whom, and who is owed an answer: see docs/network.md.
 *
 * A socket is what syscalls show, and belongs to a descriptor's file. A flow is what TCP's events
 * show, and goes by its addresses. No event has both, so they are joined by circumstance.
 */
#ifndef RUBATO_SOCKETS_SOCKETS_H
#define RUBATO_SOCKETS_SOCKETS_H

#include "consumer/model/files/files.h"
#include "consumer/model/sockets/address.h"

#define QUEUE_MAX 65536 /* of a listener. If it seems longer, its calls are not being seen */

enum protocol {
	PROTOCOL_UNKNOWN, /* it may be no socket at all */
	PROTOCOL_TCP,
	PROTOCOL_UDP,
	PROTOCOL_UNIX,
	PROTOCOL_OTHER
};

enum side {
	SIDE_UNKNOWN,
	SIDE_CLIENT,
	SIDE_SERVER,
	SIDE_UNTRIED, /* its first use will tell */
	SIDE_NEITHER /* that did not tell, and nothing will */
};

/* What a syscall does with sockets. */
enum socket_call {
	SOCKET_NOTHING,
	SOCKET_CREATE,
	SOCKET_PAIR,
	SOCKET_BIND,
	SOCKET_CONNECT,
	SOCKET_LISTEN,
	SOCKET_ACCEPT,
	SOCKET_CLOSE,
	SOCKET_WRITE, /* this and the next take other files too */
	SOCKET_READ,
	SOCKET_SEND,
	SOCKET_RECEIVE,
	SOCKET_POLL
};

/* The connections that waited for a listener's accept(), at some moment. */
struct backlog {
	u32 waiting;
	bool is_full; /* for certain */
};

/* One end of a TCP connection. */
struct flow {
	struct ends ends;
	u8 side;
	bool is_open; /* it is in one of the maps */
	bool is_connecting;
	bool is_closing; /* so tcp_probe no longer sees what comes */
	u64 queued_time; /* or 0 if it is in no listener's queue */
	bool counts; /* the selection takes some event of it */
	u64 kernel_address; /* while it connects, when its own port may be unknown */
	struct socket *socket; /* or NULL */
	struct listener *listener; /* at either end, if that is on this machine; or NULL */
	TAILQ_ENTRY(flow) in_queue;
	LIST_ENTRY(flow) link;

	struct when connect; /* zero unless it was seen to connect */
	struct backlog met; /* by its last attempt to get into the listener's queue */
	struct backlog refused; /* the same, of the last that failed */
	u32 resends; /* since its socket last sent anything */
	u64 resend_time;
	bool resent_syn;
	u64 window_closed_time; /* when the peer was last seen to take nothing */

	/* Within the selection. */
	u64 retransmits;
	u64 resets;
};

struct listener {
	struct address address;
	struct socket *socket; /* NULL if its calls are not seen, and so its queue is not known */
	u64 inode; /* once it has been listed */
	bool is_open;
	bool is_shared; /* several listen there, so nothing is known of any */
	bool is_muddled; /* the order of its queue is not known */
	s64 limit; /* as given to listen(), or -1 */
	u64 accept_time; /* when the last such call returned */
	u32 waiting;
	u32 unseen; /* of those: the first, which came before it was known */
	TAILQ_HEAD(, flow) queue;
};

struct socket {
	u8 protocol;
	u8 side;
	bool is_connecting;
	bool was_answered; /* ever */
	bool is_certain; /* to be a socket, although its protocol may not be known */
	bool is_made; /* it was seen to be */
	bool is_bound; /* by bind(), and not only by its first use */
	bool is_paired;
	struct flow *flow; /* or NULL, like the next two */
	struct listener *listener; /* that it is */
	const char *path; /* of a Unix socket's server, at either end */
	struct note reply_note; /* made once */
	struct ends ends; /* of a UDP socket */
	struct who user; /* who last sent or received, or else made it */
	struct who answerer; /* the task that last woke its user with an answer */
	u32 files; /* that point to it */
	s32 holder; /* a pid, from a listing; or 0 for none, or -1 for several */
	LIST_ENTRY(socket) link;

	struct actor *asker; /* who is owed an answer, or NULL */
	LIST_ENTRY(socket) among_asked;
	u64 asked_time; /* of the first request since the last answer */
	u64 last_send_time; /* when that call began */
	u64 answer_time;
	u32 idle_sleeps; /* its asker's, which something else ended */
	u64 drop_time; /* when a full queue last dropped what it had sent */

	/* Within the selection. */
	bool counts;
	u64 sent_bytes;
	u64 received_bytes;
	u64 waits;
	u64 waited_ns;
	u64 waited_error;
	u64 drops;
};

/* A UDP port of this machine. */
struct port {
	u16 number;
	struct socket *socket; /* or NULL */
	u64 drops; /* within the selection */
};

/* Told once, when nothing more can happen to it. One of the two may be NULL. */
struct connection {
	const struct socket *socket;
	const struct flow *flow;
};

/* In each actor. */
struct talker {
	LIST_HEAD(, socket) asked; /* the latest first */
	bool serves; /* it has accepted, or received as a server */
	struct ends woken_by; /* of a flow that has no socket, until its next read */
	struct when timeouts; /* its last sleeps, if they timed out one right after another */
};

/* In each CPU: the last thing that TCP took in. */
struct arrival {
	u64 time;
	struct ends ends;
};

struct sockets {
	struct place place;
	struct {
		bool calls;
		bool states;
		bool segments;
		bool retransmits;
		bool resets;
		bool drops;
	} has; /* the events that are recorded */
	bool has_resends; /* there has been one */
	u64 whole_since; /* the model's, when the flows were last checked against it */
	LIST_HEAD(, socket) all;
	LIST_HEAD(, flow) all_flows;
	struct map flows; /* by their ends */
	struct map connecting; /* flows, by kernel_address */
	struct map listeners; /* by address. They stay, since flows point to them */
	struct map ports; /* by number */
	struct map own_hosts; /* no values */
};

/* Whether the trace has events that tell of any. */
bool sockets_are_recorded(const struct model *model);

/* A descriptor of which nothing is known gets one too, in case it turns out to be a socket. */
static inline bool socket_is_one(const struct socket *socket)
{
	return socket->protocol ? socket->protocol != PROTOCOL_OTHER : socket->is_certain;
}

const char *protocol_name(enum protocol protocol);
/* Whoever has that socket, as far as is known. It may be NULL. */
struct who socket_owner(const struct model *model, const struct socket *socket);

/* For this folder. Those that return a pointer give NULL for none, and on failure. */

static inline struct talker *talker_of(const struct model *model, const struct actor *actor)
{
	return actor_data(actor, model->sockets->place);
}

/* sockets.c */
/* Makes it if it is new. */
struct socket *socket_of_file(struct model *model, struct file *file);
/* The one that the task's present call is on, if that is made already. */
struct socket *socket_in_use(struct model *model, struct actor *actor);
void socket_ask(struct model *model, struct socket *socket, struct actor *asker, u64 time);
void socket_stop_asking(struct socket *socket);
/* Of a UDP socket, once. */
void socket_take_port(struct model *model, struct socket *socket, const struct address *local);
/* Of its other end, or NULL. */
const struct address *socket_remote(const struct socket *socket);

/* exchanges.c */
void exchanges_take_call(void *self, const struct call *call);
bool call_sends(const struct call *call);

/* flows.c */
struct flow *flow_find(struct model *model, const struct ends *ends);
/* Makes it if it is new. */
struct flow *flow_get(struct model *model, const struct ends *ends);
struct flow *flow_begin_connect(struct model *model, const struct ends *ends, u64 kernel_address);
struct flow *flow_find_connecting(struct model *model, u64 kernel_address);
/* It is now known by all of its ends. */
void flow_end_connect(struct model *model, struct flow *flow, const struct ends *ends);
/* Its other end, if that is on this machine. */
struct flow *flow_mirror(struct model *model, const struct flow *flow);
void flow_join(struct model *model, struct flow *flow, struct socket *socket);
void flow_part(struct model *model, struct socket *socket);
void flow_close(struct model *model, struct flow *flow);
void flow_free_if_unused(struct model *model, struct flow *flow);
/* Forgets them all if events have been missed. */
void flows_check(struct model *model);
bool host_is_own(const struct model *model, const struct address *address);

/* listeners.c */
struct listener *listener_open(struct model *model, const struct address *address,
			       struct socket *socket);
void listener_close(struct model *model, const struct address *address);
/* The one that takes connections to that address of this machine. */
struct listener *listener_find(const struct model *model, const struct address *address);
void listener_queue(struct model *model, struct listener *listener, struct flow *flow);
/* A call has accepted one. The new socket gets its flow, if it is certain which that is. */
void listener_accept(struct model *model, struct listener *listener, const struct call *call,
		     struct socket *accepted);
/* Some have been accepted unseen. */
void listeners_muddle(struct model *model);
/* Those that came before then are gone. */
void listener_empty(struct model *model, struct listener *listener, u64 before);
struct backlog listener_backlog(const struct listener *listener);

/* packets.c */
void packets_bind(struct model *model);
/* The ends of what TCP has just taken in, if the present event comes of that. */
const struct ends *packets_arrival(const struct model *model);

/* words.c */
/* Whether something was lost or refused, so that no answer could come. */
bool trouble_explains(struct model *model, const struct wait *wait, const struct socket *socket);
/* These fill in the note. Trouble also sets the reason, and returns whether there was any. */
bool words_for_trouble(struct model *model, struct wait *wait, struct socket *socket, bool by_task);
void words_for_peer(struct model *model, struct wait *wait, struct socket *socket);
/* The author and advice, where no waker leads to that peer. */
void words_for_local_peer(struct model *model, struct wait *wait, const struct socket *socket);

#endif
