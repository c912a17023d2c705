// SPDX-License-Identifier: MIT
/* Whether a sleep was a wait for a reply, and on which socket. */
#include "consumer/model/parts.h"
#include "consumer/model/sockets/sockets.h"

#define ASKED_MAX 16 /* a task's latest requests, among which the answered one is looked for */
#define IDLE_SLEEPS_MAX 3 /* then a socket that was never answered is taken to be one-way */
#define RETRY_PARTS 8 /* between tries it may be awake for one part in so many */
#define SIGNALS " kill tkill tgkill pidfd_send_signal rt_sigqueueinfo rt_tgsigqueueinfo "

enum ender {
	ENDED_NEVER,
	ENDED_BY_TASK,
	ENDED_BY_NETWORK, /* by a packet that no task of this machine was seen to send */
	ENDED_OTHERWISE /* by a timer or a signal */
};

struct ending {
	enum ender by;
	const struct ends *arrival; /* or NULL, like the next two */
	struct actor *waker;
	struct socket *wakers_socket;
	bool is_relayed; /* the network was only the loopback, and the waker ksoftirqd */
};

/* Whether a kernel thread has delivered what some other task had sent. */
static bool is_relayed(const struct event *event)
{
	const struct cpu *cpu = event->cpu;
	u64 sender = cpu->depth ? cpu->open[cpu->depth - 1].handling.sender : 0;

	return sender && event->actor && sender != event->actor->who.serial;
}

static struct ending ending_of(struct model *model, const struct wait *wait)
{
	struct ending ending = { ENDED_OTHERWISE, packets_arrival(model) };
	const struct call *call;

	if (!model->event)
		return (struct ending){ ENDED_NEVER };
	if (wait->waker.task.tid)
		ending.waker = actor_find(model, &wait->waker.task);
	if (!ending.waker || ending.waker->of_kernel) {
		ending.is_relayed = ending.waker && is_relayed(model->event);
		if (ending.arrival || ending.is_relayed ||
		    (wait->waker.interrupt && wait->waker.interrupt->is_net_rx))
			ending.by = ENDED_BY_NETWORK;
		return ending;
	}
	call = &ending.waker->call;
	ending.wakers_socket = socket_in_use(model, ending.waker);
	if (ending.wakers_socket || !call->syscall || !name_is_among(call->syscall->name, SIGNALS))
		ending.by = ENDED_BY_TASK;
	return ending;
}

static bool has_asked(const struct socket *socket, const struct wait *wait)
{
	return socket->asker && socket->asked_time <= wait->when.start;
}

static bool is_client(const struct socket *socket)
{
	return socket->side == SIDE_CLIENT;
}

/* Whether the waker was giving what may be an answer to that socket. */
static bool is_answering(const struct ending *ending, const struct socket *socket)
{
	const struct socket *other = ending->wakers_socket;

	if (!other || other->side != SIDE_SERVER || other->is_paired != socket->is_paired)
		return false;
	return other->protocol == socket->protocol || !other->protocol ||
	       (!socket->protocol && socket->is_certain);
}

/* A task that sleeps in a call on one socket */

static void learn_from_ending(struct model *model, struct socket *socket,
			      const struct ending *ending)
{
	struct flow *flow;

	if (ending->arrival && !socket->flow && socket->protocol <= PROTOCOL_TCP) {
		flow = flow_find(model, ending->arrival);
		if (flow && !flow->socket && model->event->cpu->depth)
			flow_join(model, flow, socket);
	}
	if (socket->side == SIDE_UNKNOWN && ending->wakers_socket &&
	    ending->wakers_socket->side == SIDE_SERVER && !ending->wakers_socket->is_paired)
		socket->side = SIDE_CLIENT;
}

static bool is_socket(const struct socket *socket, const struct wait *wait)
{
	enum socket_call call = wait->actor->call.syscall->on_sockets;

	return socket_is_one(socket) ||
	       (!socket->protocol && call != SOCKET_READ && call != SOCKET_WRITE);
}

static struct socket *awaited_in_call(struct model *model, struct wait *wait,
				      const struct ending *ending)
{
	const struct call *call = &wait->actor->call;
	struct socket *socket = socket_in_use(model, wait->actor) ?:
					socket_of_file(model, call->copied_to ?: call->file);

	if (!socket)
		return NULL;
	learn_from_ending(model, socket, ending);
	if (!is_socket(socket, wait))
		return NULL;
	if (call->syscall->on_sockets == SOCKET_CONNECT || call_sends(call))
		return socket;
	if (is_client(socket) && has_asked(socket, wait))
		return socket;
	if (socket->side == SIDE_SERVER || socket->side == SIDE_UNTRIED)
		wait->intent = INTENT_CHOICE;
	else if (ending->by == ENDED_BY_NETWORK)
		words_for_peer(model, wait, socket);
	return NULL;
}

/* A task that polls, for descriptors that the trace does not name */

static bool is_expecting(const struct socket *socket, const struct wait *wait)
{
	return socket->asker == wait->actor && has_asked(socket, wait) &&
	       (socket->was_answered || socket->idle_sleeps <= IDLE_SLEEPS_MAX);
}

static bool polls_one_descriptor(const struct actor *actor)
{
	return name_is_among(actor->call.syscall->name, " poll ppoll ppoll_time64 ") &&
	       (u32)actor->arguments[1] == 1;
}

static bool would_show_arrival(const struct model *model, const struct socket *socket)
{
	return socket->protocol == PROTOCOL_TCP && model->sockets->has.segments &&
	       !(socket->flow && socket->flow->is_closing);
}

/* Whether it is fair to take that socket for one of those that are polled. */
static bool seems_polled(const struct socket *socket, const struct wait *wait)
{
	return is_client(socket) &&
	       (socket->was_answered || socket->is_connecting || polls_one_descriptor(wait->actor));
}

static bool fits_ending(struct model *model, const struct wait *wait, const struct socket *socket,
			const struct ending *ending)
{
	bool serves = talker_of(model, wait->actor)->serves;

	if (ending->by == ENDED_BY_TASK)
		return !would_show_arrival(model, socket) && is_answering(ending, socket);
	if (ending->by == ENDED_BY_NETWORK)
		return !would_show_arrival(model, socket) && is_client(socket) && !serves &&
		       socket->protocol != PROTOCOL_UNIX;
	if (!seems_polled(socket, wait))
		return false;
	if (ending->by == ENDED_NEVER && !serves && !socket->is_paired)
		return true;
	return trouble_explains(model, wait, socket);
}

/* A packet's addresses say which socket it was for, but that may not yet have been joined. */
static struct socket *awaited_by_arrival(struct model *model, const struct wait *wait,
					 const struct ending *ending)
{
	struct flow *flow = flow_find(model, ending->arrival);
	struct talker *talker = talker_of(model, wait->actor);
	struct socket *socket = flow ? flow->socket : NULL;

	if (flow && !socket)
		talker->woken_by = flow->ends;
	if (socket && is_client(socket) && socket->asker == wait->actor && has_asked(socket, wait))
		return socket;
	return NULL;
}

static struct socket *awaited_in_poll(struct model *model, const struct wait *wait,
				      const struct ending *ending)
{
	struct socket *socket, *found = NULL;
	u32 left = ASKED_MAX;

	if (ending->arrival) {
		found = awaited_by_arrival(model, wait, ending);
		if (found || model->event->cpu->depth)
			return found;
	}
	LIST_FOREACH(socket, &talker_of(model, wait->actor)->asked, among_asked) {
		if (!left--)
			break;
		if (!found && is_expecting(socket, wait) &&
		    fits_ending(model, wait, socket, ending))
			found = socket;
		else if (socket->asked_time < socket->last_send_time)
			socket->idle_sleeps++;
	}
	return found;
}

/* The verdict */

static bool leads_to_task(const struct ending *ending)
{
	return ending->by == ENDED_BY_TASK || ending->is_relayed;
}

static bool is_local(struct model *model, const struct socket *socket, const struct ending *ending)
{
	const struct address *remote = socket_remote(socket);

	if (socket->protocol == PROTOCOL_UNIX || leads_to_task(ending))
		return true;
	if (ending->by == ENDED_BY_NETWORK)
		return remote && address_is_loopback(remote);
	return remote ? host_is_own(model, remote) : true;
}

static void count(struct model *model, const struct wait *wait, struct socket *socket)
{
	u64 length = within_window(model, wait->when.start, wait->when.end);

	if (!length || !wait->actor->selected)
		return;
	socket->counts = true;
	socket->user = wait->actor->who;
	socket->waits++;
	socket->waited_ns += length;
	socket->waited_error = error_sum(socket->waited_error, wait->when.error);
}

static bool is_retry(const struct when *timeouts, const struct wait *wait)
{
	return wait->when.start - MIN(timeouts->end, wait->when.start) <
	       when_length(timeouts) / RETRY_PARTS;
}

/* Only the sleep that gets the reply shows that those before it were waits for that too. */
static void note_retries(struct model *model, struct wait *wait, const struct socket *socket)
{
	const struct when *timeouts = &talker_of(model, wait->actor)->timeouts;
	u64 since = MAX(timeouts->start, MAX(socket->asked_time, model->whole_since));

	if (is_retry(timeouts, wait) && has_asked(socket, wait) && since < wait->when.start)
		wait->retried_ns = wait->when.start - since;
}

static void note_timeout(struct model *model, const struct wait *wait)
{
	struct when *timeouts = &talker_of(model, wait->actor)->timeouts;
	const struct interrupt *waker = wait->waker.interrupt;

	if (!waker || !waker->is_timer || wait->intent == INTENT_REPLY)
		*timeouts = (struct when){ 0 };
	else if (is_retry(timeouts, wait))
		timeouts->end = wait->when.end;
	else
		*timeouts = wait->when;
}

static void judge(struct model *model, struct wait *wait, struct socket *socket,
		  const struct ending *ending)
{
	if (ending->by == ENDED_BY_TASK) {
		socket->answerer = ending->waker->who;
		if (!socket->path && ending->wakers_socket)
			socket->path = ending->wakers_socket->path;
	}
	if (!words_for_trouble(model, wait, socket, leads_to_task(ending))) {
		bool local = is_local(model, socket, ending);

		/* Its waker has nothing to do with the answer. */
		if (local && ending->by == ENDED_OTHERWISE)
			return;
		words_for_peer(model, wait, socket);
		if (!local)
			wait->reason = REASON_NETWORK;
		else if (!leads_to_task(ending))
			words_for_local_peer(model, wait, socket);
	}
	/* The path goes on with the task that owes the reply. */
	if (ending->by == ENDED_NEVER && !wait->reason)
		wait->waker.task = wait->author;
	wait->intent = INTENT_REPLY;
	note_retries(model, wait, socket);
	count(model, wait, socket);
}

static void note_accept(struct model *model, const struct wait *wait)
{
	const struct socket *socket = socket_in_use(model, wait->actor);

	/* It would not have slept if any had been waiting. */
	if (socket && socket->listener)
		listener_empty(model, socket->listener, wait->actor->call.when.start);
}

static void note_headless(struct model *model, const struct wait *wait)
{
	const struct ends *arrival = packets_arrival(model);

	if (arrival)
		talker_of(model, wait->actor)->woken_by = *arrival;
}

void sockets_note(struct model *model, struct wait *wait)
{
	const struct syscall *syscall = wait->actor->call.syscall;
	enum socket_call call = wait->call && syscall ? syscall->on_sockets : SOCKET_NOTHING;
	struct socket *socket = NULL;
	struct ending ending;

	if (!model->sockets || wait->kind != WAIT_SLEEP || wait->when.extent == EXTENT_BROKEN)
		return;
	flows_check(model);
	if (wait->when.extent == EXTENT_HEADLESS) {
		note_headless(model, wait);
	} else if (call == SOCKET_ACCEPT) {
		note_accept(model, wait);
	} else if (call == SOCKET_POLL && !LIST_EMPTY(&talker_of(model, wait->actor)->asked)) {
		ending = ending_of(model, wait);
		socket = awaited_in_poll(model, wait, &ending);
	} else if (call == SOCKET_CONNECT || (call >= SOCKET_WRITE && call <= SOCKET_RECEIVE)) {
		ending = ending_of(model, wait);
		socket = awaited_in_call(model, wait, &ending);
	}
	if (socket)
		judge(model, wait, socket, &ending);
	if (call)
		note_timeout(model, wait);
}
