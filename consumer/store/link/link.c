// SPDX-License-Identifier: MIT
#include "consumer/store/link/link.h"

#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/clock.h"
#include "consumer/base/host.h"
#include "consumer/format/flat/decoder.h"
#include "consumer/format/flat/writer.h"
#include "consumer/store/link/queue.h"
#include "consumer/store/link/wire.h"

#define MS (NS_PER_SECOND / 1000)
#define ANSWER_NS (2000 * MS) /* after which a silent command is taken for a plain one */
#define MUTE_NS (50 * MS) /* the same for one that has closed its output, and may be failing */
#define ABSENCE_NS (5000 * MS) /* that writers wait for a receiver to come back */
#define RERUN_NS (500 * MS)
#define EXIT_NS (5000 * MS) /* for a command whose input has ended */
#define POLL_MS 32
#define PROMPT_POLL_MS 2

struct link {
	struct link_config config;
	struct wire *wire;
	struct queue queue;
	pthread_t thread;
	bool running;
	atomic_bool leaving;
	_Atomic u64 line; /* that is yet to be sent, or 0 */
	atomic_int verdict; /* for link_await(): 1 to go ahead, or -1 once `first` is set */
	struct error first;

	/* The rest is the thread's. Times are CLOCK_MONOTONIC. */
	bool connected;
	bool answered; /* in this connection */
	bool fed; /* a command that has never answered has been given packets */
	bool missed; /* the user has been told that the receiver is gone */
	u64 connected_at;
	u64 plain_at; /* from when it is taken for a plain command */
	u64 absent_since; /* or 0 */
	u64 retry_at;
	u64 sent; /* blocks */
	u64 acknowledged;
	int poll_ms;
	struct error failure;
	struct flat_writer writer;
	struct flat_decoder answers;
};

static u64 now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

static void tell(const struct link *link, const char *text)
{
	if (link->config.notice)
		link->config.notice(link->config.name, text);
}

/* Shared memory is looked at often after progress, and then less and less. */
static void rest(struct link *link, bool to_send, u64 until)
{
	u64 now = now_ns();
	int timeout_ms = until == CLOCK_NEVER ? -1 : (int)((MAX(until, now) - now) / MS + 1);
	eventfd_t ignored;

	if (link->wire->polled) {
		timeout_ms = link->poll_ms;
		link->poll_ms = MIN(2 * timeout_ms, link->config.prompt ? PROMPT_POLL_MS : POLL_MS);
	}
	wire_wait(link->wire, to_send, link->queue.wake, timeout_ms);
	eventfd_read(link->queue.wake, &ignored);
}

static int misbehaved(struct link *link, const char *how)
{
	return error_set(&link->failure, -EPROTO, "the receiver on %s %s", link->config.target,
			 how);
}

static int acknowledge(struct link *link, u64 blocks)
{
	if (blocks < link->acknowledged || blocks > link->sent)
		return misbehaved(link, "acknowledged what was never sent");
	link->acknowledged = blocks;
	link->answered = link->wire->expects_answer = link->writer.unindexed = true;
	link->verdict = link->verdict ?: 1;
	if (link->missed)
		tell(link, "a receiver has answered");
	link->missed = false;
	if (queue_deliver(&link->queue, blocks))
		link->absent_since = 0;
	link->poll_ms = queue_has_waiting(&link->queue) ? 1 : POLL_MS;
	if (link->config.prompt)
		link->poll_ms = 1;
	return 0;
}

/* Before its first answer a command may print anything, such as a greeting or our own bytes. */
static int take_answers(struct link *link)
{
	const struct link_listener *listener = &link->config.listener;
	struct flat_block unit;
	int ret;

	while ((ret = flat_decoder_next(&link->answers, &unit))) {
		if (ret == -EPROTONOSUPPORT)
			return misbehaved(link, "is a newer Rubato");
		if (ret < 0 && (ret != -EBADMSG || link->answered || link->wire->polled))
			return misbehaved(link, "sent garbage");
		if (ret < 0)
			continue;
		if (unit.header.kind == FLAT_ACK && acknowledge(link, unit.header.offset))
			return link->failure.code;
		if (unit.header.kind == FLAT_ADVICE && unit.header.total && link->answered &&
		    listener->advice)
			listener->advice(listener->context, unit.body, unit.header.total);
	}
	return 0;
}

/* Reads once, so that a flood of advice cannot keep packets from being sent. */
static int hear(struct link *link)
{
	struct wire *wire = link->wire;
	size_t size;
	u8 *room = flat_decoder_room(&link->answers, &size);
	ssize_t got = wire->ops->receive(wire, room, size, &link->failure);

	if (got < 0)
		return got;
	link->answers.end += got;
	if (got || wire->polled || wire->in >= 0)
		return take_answers(link);
	if (link->answered)
		return misbehaved(link, "has left");
	link->plain_at = MIN(link->plain_at, now_ns() + MUTE_NS);
	return 0;
}

static int send_bytes(struct link *link, const u8 *data, size_t size)
{
	while (size) {
		ssize_t sent = link->wire->ops->send(link->wire, data, size, &link->failure);

		if (sent < 0)
			return sent;
		data += sent;
		size -= sent;
		if (sent) {
			link->poll_ms = 1;
			continue;
		}
		if (link->leaving)
			return -ECANCELED;
		rest(link, true, CLOCK_NEVER);
		if (hear(link))
			return link->failure.code;
	}
	return 0;
}

static int send_block(void *context, const struct flat_block *block)
{
	struct link *link = context;
	int ret = send_bytes(link, (const u8 *)&block->header, sizeof(block->header));

	ret = ret ?: send_bytes(link, block->body, block->header.size);
	link->sent += !ret;
	return ret;
}

static int send_signal(struct link *link, enum flat_kind kind, u64 value)
{
	struct flat_block block = flat_block_make(kind, 0, value, NULL, 0);

	return flat_write_block(&link->writer, &block);
}

static int send_parcel(struct link *link, struct parcel *parcel, bool plain)
{
	int ret = parcel->unit.count ?
			  flat_write_unit(&link->writer, &parcel->unit) :
			  flat_write_end(&link->writer, parcel->part, &(struct flat_end){ 0 });

	link->fed |= plain && !parcel->kept;
	if (ret)
		return ret;
	parcel->last_block = link->sent;
	if (plain && !link->answered)
		queue_deliver(&link->queue, link->sent);
	return 0;
}

/* Does one thing, or else waits for something to do. */
static int converse(struct link *link)
{
	int ret = hear(link);
	struct parcel *parcel = queue_next(&link->queue);
	bool overdue = now_ns() >= link->plain_at;
	bool plain = overdue && (!link->wire->expects_answer ||
				 (!link->answered && !link->wire->polled && link->wire->in < 0));
	u64 line;

	if (ret)
		return ret;
	if (overdue)
		link->verdict = link->verdict ?: 1;
	if (parcel && (link->answered || plain))
		return send_parcel(link, parcel, plain);
	line = atomic_exchange(&link->line, 0);
	if (line && link->answered)
		return send_signal(link, FLAT_LINE, line);
	rest(link, false, overdue || link->answered ? CLOCK_NEVER : link->plain_at);
	return 0;
}

static int greet(struct link *link)
{
	link->connected = true;
	link->connected_at = now_ns();
	link->plain_at = link->connected_at + ANSWER_NS;
	link->sent = link->acknowledged = 0;
	link->writer.unindexed = false;
	link->writer.since_index = link->writer.count = 0;
	flat_decoder_reset(&link->answers);
	queue_rewind(&link->queue);
	return send_signal(link, FLAT_HELLO, 0);
}

static void part_ways(struct link *link)
{
	const struct link_listener *listener = &link->config.listener;

	if (link->answered && listener->ended)
		listener->ended(listener->context);
	link->connected = link->answered = false;
}

static void note_failure(struct link *link)
{
	if (!link->verdict && !link->wire->polled) {
		link->first = link->failure;
		link->verdict = -1;
		return;
	}
	link->verdict = link->verdict ?: 1;
	if (!link->missed)
		tell(link, link->failure.cause);
	link->missed = true;
}

/* A plain command is not run twice: `cat >file` would wipe out what it had stored. */
static void lose(struct link *link)
{
	bool hopeless = link->fed && !link->answered;
	struct error status;

	if (!link->absent_since || (link->answered && now_ns() - link->connected_at > ABSENCE_NS))
		link->absent_since = now_ns();
	link->fed = false;
	part_ways(link);
	if (link->wire->ops->hang_up(link->wire, EXIT_NS, &status) && link->failure.code != -EPROTO)
		link->failure = status;
	link->retry_at = link->wire->polled ? 0 : now_ns() + RERUN_NS;
	if (!hopeless) {
		note_failure(link);
		return;
	}
	link->failure.code = -EPIPE;
	link->retry_at = CLOCK_NEVER;
	queue_fail(&link->queue, &link->failure, true);
}

static int reach(struct link *link)
{
	u64 now = now_ns(), given_up_at = link->absent_since + ABSENCE_NS;

	if (now >= link->retry_at) {
		int ret = link->wire->ops->connect(link->wire, &link->failure);

		if (!ret)
			return greet(link);
		if (ret == -EAGAIN)
			error_describe_remedy(&link->failure, "run 'rubato receive' on the board");
		if (ret != -EAGAIN || now - link->absent_since >= ANSWER_NS)
			note_failure(link);
		link->retry_at = link->wire->polled ? 0 : now + RERUN_NS;
	}
	if (now >= given_up_at)
		queue_fail(&link->queue, &link->failure, false);
	rest(link, false, now < given_up_at ? MIN(given_up_at, link->retry_at) : link->retry_at);
	return 0;
}

static void *run(void *argument)
{
	struct link *link = argument;

	pthread_setname_np(pthread_self(), "rubato-link");
	while (!link->leaving) {
		int ret = link->connected ? converse(link) : reach(link);

		if (ret && ret != -ECANCELED)
			lose(link);
	}
	return NULL;
}

int link_new(const struct link_config *config, struct link **out, struct error *error)
{
	const char *place = strchr(config->target, ':') + 1;
	struct link *link = calloc(1, sizeof(*link));
	int ret;

	if (!link)
		return error_no_memory(error);
	link->config = *config;
	link->absent_since = now_ns();
	link->poll_ms = 1;
	link->writer.write = send_block;
	link->writer.context = link;
	link->answers.limit = LINK_ADVICE_MAX;
	ret = queue_init(&link->queue);
	if (ret)
		error_errno(error, ret, "cannot set up %s", config->target);
	else if (!strncasecmp(config->target, LINK_PCI, strlen(LINK_PCI)))
		ret = wire_to_pci(place, &link->wire, error);
	else
		ret = wire_to_command(place, &link->wire, error);
	ret = ret ?: host_start_thread(&link->thread, run, link, error);
	link->running = !ret;
	if (ret)
		link_free(link);
	else
		*out = link;
	return ret;
}

int link_await(struct link *link, struct error *error)
{
	while (!link->verdict)
		usleep(1000);
	if (link->verdict > 0)
		return 0;
	if (error)
		*error = link->first;
	return link->first.code;
}

static int stop(struct link *link, u64 patience_ns, struct error *error)
{
	struct error closed;
	bool connected;

	if (!link->running)
		return 0;
	link->leaving = true;
	eventfd_write(link->queue.wake, 1);
	pthread_join(link->thread, NULL);
	link->running = false;
	error_describe(&closed, -EPIPE, "%s is closed", link->config.target);
	queue_fail(&link->queue, &closed, true);
	connected = link->connected;
	part_ways(link);
	if (connected)
		return link->wire->ops->hang_up(link->wire, patience_ns, error);
	if (link->retry_at != CLOCK_NEVER)
		return 0;
	if (error)
		*error = link->failure;
	return link->failure.code;
}

int link_close(struct link *link, struct error *error)
{
	return stop(link, CLOCK_NEVER, error);
}

void link_free(struct link *link)
{
	if (!link)
		return;
	stop(link, EXIT_NS, NULL);
	if (link->wire)
		link->wire->ops->free(link->wire);
	queue_release(&link->queue);
	flat_decoder_reset(&link->answers);
	free(link);
}

struct queue *link_queue(struct link *link)
{
	return &link->queue;
}

const char *link_target(const struct link *link)
{
	return link->config.target;
}

void link_draw_line(struct link *link, u64 boot_ns)
{
	link->line = boot_ns;
	eventfd_write(link->queue.wake, 1);
}
