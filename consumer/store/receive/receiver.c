// SPDX-License-Identifier: MIT
#include "consumer/store/receive/receiver.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "consumer/base/clock.h"
#include "consumer/format/flat/decoder.h"
#include "consumer/store/link/wire.h"
#include "consumer/store/receive/intake.h"

#define MS (NS_PER_SECOND / 1000)
#define POLL_MS 2
#define LONELY_POLL_MS 10 /* with no recorder */
#define RETRY_MS 1000
#define LAST_WORDS_NS (3000 * MS) /* the same Ctrl-C has stopped the writer of a plain pipe */
#define OUTBOX_SIZE (64 << 10)
#define JUNK_MAX (1 << 20) /* before the first block */

struct receiver {
	struct receiver_config config;
	struct wire *wire;
	struct intake intake;
	int wake;
	atomic_bool stopping;
	u64 stop_at;

	bool connected;
	bool in_damage;
	bool damaged;
	u64 junk;
	u64 dealt_with; /* blocks */
	u64 acknowledged;
	int complaint; /* the last that the user was told of */
	struct flat_decoder decoder;

	pthread_mutex_t lock; /* of the rest; only the receiver's thread changes `two_way` */
	bool two_way;
	size_t outgoing;
	u8 outbox[OUTBOX_SIZE];
};

static void tell(const struct receiver *receiver, const char *text)
{
	receiver->config.store.notice("", text);
}

static bool post(struct receiver *receiver, const struct flat_block *block)
{
	u8 *at = receiver->outbox + receiver->outgoing;

	if (flat_block_size(&block->header) > OUTBOX_SIZE - receiver->outgoing)
		return false;
	memcpy(mempcpy(at, &block->header, sizeof(block->header)), block->body, block->header.size);
	receiver->outgoing += flat_block_size(&block->header);
	return true;
}

int receiver_advise(struct receiver *receiver, const void *message, size_t size)
{
	struct flat_block block;
	int ret = -ENOTCONN;

	if (!size || size > LINK_ADVICE_MAX)
		return -EMSGSIZE;
	block = flat_block_make(FLAT_ADVICE, 0, 0, message, size);
	pthread_mutex_lock(&receiver->lock);
	/* Half of the room is kept for acknowledgements. */
	if (receiver->two_way)
		ret = receiver->outgoing < OUTBOX_SIZE / 2 && post(receiver, &block) ? 0 : -EAGAIN;
	pthread_mutex_unlock(&receiver->lock);
	eventfd_write(receiver->wake, 1);
	return ret;
}

/* Returns whether anything is left to send. */
static int answer(struct receiver *receiver, struct error *error)
{
	struct flat_block ack = flat_block_make(FLAT_ACK, 0, receiver->dealt_with, NULL, 0);
	ssize_t ret = 0;

	pthread_mutex_lock(&receiver->lock);
	if (receiver->two_way && receiver->acknowledged < receiver->dealt_with &&
	    post(receiver, &ack))
		receiver->acknowledged = receiver->dealt_with;
	if (receiver->outgoing)
		ret = receiver->wire->ops->send(receiver->wire, receiver->outbox,
						receiver->outgoing, error);
	if (ret >= 0) {
		receiver->outgoing -= ret;
		memmove(receiver->outbox, receiver->outbox + ret, receiver->outgoing);
		ret = receiver->outgoing > 0;
	}
	pthread_mutex_unlock(&receiver->lock);
	return ret;
}

/* The first acknowledgement goes ahead of any advice. */
static void set_two_way(struct receiver *receiver, bool two_way)
{
	struct flat_block ack = flat_block_make(FLAT_ACK, 0, receiver->decoder.blocks, NULL, 0);

	pthread_mutex_lock(&receiver->lock);
	receiver->two_way = two_way;
	receiver->outgoing = 0;
	receiver->acknowledged = receiver->dealt_with = two_way ? ack.header.offset : 0;
	if (two_way)
		post(receiver, &ack);
	pthread_mutex_unlock(&receiver->lock);
}

/* The sender's buffers hold what waits meanwhile. Returns the failure once it is told to stop. */
static int wait_out(struct receiver *receiver, const struct error *failure)
{
	eventfd_t ignored;

	if (failure->code != receiver->complaint)
		tell(receiver, failure->cause);
	receiver->complaint = failure->code;
	eventfd_read(receiver->wake, &ignored);
	if (!receiver->stopping)
		poll(&(struct pollfd){ receiver->wake, POLLIN }, 1, RETRY_MS);
	if (receiver->stopping)
		return failure->code;
	store_mend(receiver->intake.store, failure->code);
	return 0;
}

static int tend(struct receiver *receiver, u64 *wait_ns, struct error *error)
{
	while (store_tend(receiver->intake.store, wait_ns, error))
		if (wait_out(receiver, error))
			return error->code;
	return 0;
}

static int take(struct receiver *receiver, const struct flat_block *unit, struct error *error)
{
	const struct wire *wire = receiver->wire;
	int ret;

	if (unit->header.kind == FLAT_HELLO && !receiver->two_way &&
	    (wire->polled || wire->out >= 0))
		set_two_way(receiver, true);
	while ((ret = intake_take(&receiver->intake, unit, error)) && ret != -EBADMSG)
		if (wait_out(receiver, error))
			return ret;
	if (ret)
		return ret;
	if (receiver->complaint && unit->header.kind == FLAT_PACKET) {
		tell(receiver, "packets are being taken again");
		receiver->complaint = 0;
	}
	receiver->dealt_with = receiver->decoder.blocks;
	receiver->in_damage = false;
	ret = answer(receiver, error);
	return ret < 0 ? ret : tend(receiver, &(u64){ 0 }, error);
}

static int describe(const struct receiver *receiver, int code, struct error *error)
{
	if (code == -EBADMSG)
		return error_set(error, code, "a damaged block came after %llu sound ones",
				 receiver->decoder.blocks);
	if (code == -ENOMEM)
		return error_no_memory(error);
	error_set(error, code, "the trace %s",
		  code == -ENOTSUP ? "is compressed, and this Rubato was built without zstd" :
				     "comes from a newer Rubato");
	return error_remedy(error, "receive it with one like the recorder's");
}

/* Where the sender listens, damage ends the connection, and so all is sent again. */
static int digest(struct receiver *receiver, struct error *error)
{
	struct flat_block unit;
	int ret;

	while ((ret = flat_decoder_next(&receiver->decoder, &unit))) {
		ret = ret < 0 ? describe(receiver, ret, error) : take(receiver, &unit, error);
		if (!ret)
			continue;
		if (ret != -EBADMSG || receiver->two_way || receiver->wire->polled)
			return ret;
		if (!receiver->in_damage && receiver->decoder.blocks)
			tell(receiver, error->cause);
		receiver->in_damage = receiver->damaged = true;
	}
	return 0;
}

static void rest(struct receiver *receiver, bool to_send, u64 wait_ns)
{
	int timeout_ms = wait_ns == CLOCK_NEVER ? -1 : (int)MIN(wait_ns / MS + 1, INT_MAX);
	eventfd_t ignored;

	if (receiver->wire->polled || receiver->stopping)
		timeout_ms = receiver->connected ? POLL_MS : LONELY_POLL_MS;
	wire_wait(receiver->wire, to_send, receiver->wake, timeout_ms);
	eventfd_read(receiver->wake, &ignored);
}

static int not_a_trace(struct error *error)
{
	error_set(error, -EINVAL, "standard input is not a flat trace");
	return error_remedy(error, "let the recorder run this: -o 'exec:rubato receive -'");
}

static int converse(struct receiver *receiver, u64 wait_ns, struct error *error)
{
	const struct observer *observer = &receiver->config.observer;
	size_t size;
	u8 *room = flat_decoder_room(&receiver->decoder, &size);
	ssize_t got = receiver->wire->ops->receive(receiver->wire, room, size, error);
	int ret;

	if (got < 0)
		return got;
	receiver->decoder.end += got;
	receiver->junk += receiver->decoder.blocks || receiver->wire->polled ? 0 : got;
	if (got)
		return receiver->junk > JUNK_MAX + size ? not_a_trace(error) :
							  digest(receiver, error);
	if (observer->idle)
		observer->idle(observer->context);
	ret = answer(receiver, error);
	if (ret >= 0)
		rest(receiver, ret, wait_ns);
	return MIN(ret, 0);
}

static void reach(struct receiver *receiver, u64 wait_ns)
{
	struct error failure;
	int ret = receiver->wire->ops->connect(receiver->wire, &failure);

	receiver->connected = !ret;
	if (ret && ret != -EAGAIN && ret != receiver->complaint) {
		tell(receiver, failure.cause);
		receiver->complaint = ret;
	}
	if (ret)
		rest(receiver, false, wait_ns);
}

/* Shared memory outlasts whatever a connection dies of. Returns whether to wait for another. */
static bool start_over(struct receiver *receiver, const struct error *why)
{
	bool ended = receiver->intake.ended && why->code == -ECONNRESET;

	if (!ended)
		tell(receiver, why->cause);
	set_two_way(receiver, false);
	flat_decoder_reset(&receiver->decoder);
	receiver->connected = false;
	receiver->wire->ops->hang_up(receiver->wire, 0, NULL);
	/* A sender that fails the same way each time must not flood the log. */
	if (why->code != -ECONNRESET)
		poll(NULL, 0, RETRY_MS / 10);
	return !ended || !receiver->config.once;
}

static bool is_over(struct receiver *receiver)
{
	u64 now;

	if (!receiver->stopping)
		return false;
	now = clock_ns(CLOCK_MONOTONIC);
	receiver->stop_at = receiver->stop_at ?: now + LAST_WORDS_NS;
	return receiver->two_way || receiver->wire->polled || now >= receiver->stop_at;
}

static int end_of_input(struct receiver *receiver, struct error *error)
{
	if (!receiver->decoder.blocks)
		return not_a_trace(error);
	if (!receiver->intake.ended) {
		tell(receiver, "the input ended before the trace did");
		receiver->damaged |= !receiver->two_way;
	}
	return 0;
}

static int serve(struct receiver *receiver, struct error *error)
{
	while (!is_over(receiver)) {
		u64 wait_ns;
		int ret = tend(receiver, &wait_ns, error);

		if (ret)
			return ret;
		if (!receiver->connected) {
			reach(receiver, wait_ns);
			continue;
		}
		ret = converse(receiver, wait_ns, error);
		if (ret && !receiver->wire->polled)
			return ret == -ENODATA ? end_of_input(receiver, error) : ret;
		if (ret && !start_over(receiver, error))
			break;
	}
	return 0;
}

int receiver_run(struct receiver *receiver, struct receiver_result *result, struct error *error)
{
	struct error failure;
	int ret = serve(receiver, &failure), closed;

	set_two_way(receiver, false);
	if (!ret)
		ret = intake_await_end(&receiver->intake, &failure);
	closed = store_close(receiver->intake.store, true, ret ? NULL : &failure);
	result->removed = store_end(receiver->intake.store);
	intake_release(&receiver->intake);
	result->events = receiver->intake.events;
	result->damaged = receiver->damaged;
	if ((ret || closed) && error)
		*error = failure;
	if (ret)
		return ret;
	return closed;
}

void receiver_stop(struct receiver *receiver)
{
	receiver->stopping = true;
	eventfd_write(receiver->wake, 1);
}

static int open_source(struct receiver *receiver, struct error *error)
{
	const struct receiver_config *config = &receiver->config;
	struct wire_memory memory = { config->source, config->source, WIRE_BOARD, config->size,
				      config->force ? WIRE_REGARDLESS : WIRE_IF_BLANK };
	int ret = strcmp(config->source, "-") ? wire_to_memory(&memory, &receiver->wire, error) :
						wire_to_standard(&receiver->wire, error);

	if (ret != -EMEDIUMTYPE)
		return ret;
	return error_remedy(error,
			    "if it may be overwritten, add --force; to read a flat file, use "
			    "'rubato receive - <FILE'");
}

int receiver_new(const struct receiver_config *config, struct receiver **out, struct error *error)
{
	CLEANUP(receiver_free) struct receiver *receiver = calloc(1, sizeof(*receiver));
	int ret;

	if (!receiver)
		return error_no_memory(error);
	receiver->config = *config;
	receiver->intake.observer = config->observer;
	receiver->intake.notice = config->store.notice;
	receiver->decoder.limit = FLAT_UNIT_MAX;
	pthread_mutex_init(&receiver->lock, NULL);
	receiver->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (receiver->wake < 0)
		return error_errno(error, -errno, "cannot set up the receiver");
	ret = open_source(receiver, error);
	if (!ret)
		ret = store_new(&config->store, &receiver->intake.store, error);
	if (!ret)
		*out = TAKE(receiver);
	return ret;
}

void receiver_free(struct receiver *receiver)
{
	if (!receiver)
		return;
	store_free(receiver->intake.store);
	if (receiver->wire)
		receiver->wire->ops->free(receiver->wire);
	flat_decoder_reset(&receiver->decoder);
	cleanup_close(&receiver->wake);
	free(receiver);
}
