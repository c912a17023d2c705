// SPDX-License-Identifier: MIT
#include "daemon/trace/programs/gatherer.h"

#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "consumer/base/clock.h"
#include "consumer/base/host.h"
#include "daemon/trace/programs/writer.h"

/* How long a mark may wait to fire its trigger, and a ring for room in the stock. */
#define PROMPT_MS 20
/* A flight recorder forgets in the order of gathering, so that must be near to the order of time. */
#define SLICES 32
#define FEW_WRITERS 16

struct gatherer {
	struct gatherer_config config;
	struct judge *judge;
	pthread_t thread;
	bool has_thread;
	int leave; /* an eventfd */

	pthread_mutex_t lock; /* of the rest; never held across a call that may block */
	struct door door;
	struct stock stock;
	struct span_writer *writers;
	size_t writer_count;
	size_t purge_at; /* with so many writers, look for those whose process has gone */
	u64 since;
	u64 swept_ns;
	bool bells_wanted;
	bool has_ended;
	bool told_of_ring;
	bool told_of_trigger;
};

static void tell_once(struct gatherer *gatherer, bool *told, const char *what, int code)
{
	struct error text;

	if (*told)
		return;
	*told = true;
	error_errno(&text, code, "%s", what);
	gatherer->config.notice("", text.cause);
}

static void tell_of_ring(struct gatherer *gatherer, int code)
{
	tell_once(gatherer, &gatherer->told_of_ring,
		  "cannot gather a thread's spans, so more may be missing than are counted", code);
}

static void keep(struct gatherer *gatherer, const struct piece_thread *thread,
		 const struct log_mark *mark, u64 begun)
{
	/* Without its tid, an end could be taken for another thread's. */
	if (unlikely(thread->tid <= 0)) {
		const struct log_mark loss = { RUBATO_LOG_LOST, mark->time,
					       mark->kind == RUBATO_LOG_LOST ? mark->value : 1,
					       "" };

		stock_add(&gatherer->stock, thread, &loss);
	} else if (!gatherer->judge || mark->kind == RUBATO_LOG_LOST ||
		   judge_mark(gatherer->judge, thread, mark, begun)) {
		stock_add(&gatherer->stock, thread, mark);
	}
}

static void admit(struct gatherer *gatherer)
{
	struct visitor visitor;

	while (door_admit(&gatherer->door, &visitor)) {
		const struct gather_hello *hello = &visitor.hello;
		const struct log_mark loss = { RUBATO_LOG_LOST, gatherer->swept_ns, hello->lost,
					       "" };
		struct span_writer *writer = NULL;

		if (hello->lost)
			keep(gatherer, &(struct piece_thread){ hello->pid, hello->tid }, &loss, 0);
		if (visitor.ring)
			writer = span_writer_new(&visitor, gatherer->since);
		if (!writer) {
			tell_of_ring(gatherer, visitor.failure ?: -ENOMEM);
			continue;
		}
		/* If the keeper has admitted it, our own thread may be asleep. */
		writer->ring->wants_bell = judge_has_triggers(gatherer->judge);
		writer->next = gatherer->writers;
		gatherer->writers = writer;
		gatherer->writer_count++;
	}
}

/* Returns whether the ring had anything. */
static bool drain(struct gatherer *gatherer, struct span_writer *writer, u64 until)
{
	struct log_mark mark;
	u64 begun;

	if (!span_writer_look(writer))
		return false;
	while (span_writer_next(writer, until, &mark, &begun))
		keep(gatherer, &writer->thread, &mark, begun);
	return true;
}

static u64 now_or_end(const struct gatherer *gatherer)
{
	return *gatherer->config.stopped_ns ?: clock_ns(CLOCK_BOOTTIME);
}

static void retire(struct gatherer *gatherer, struct span_writer *writer)
{
	struct log_mark loss;

	/* Its last events may be later than the sweep's start, or seem to be by a little. */
	drain(gatherer, writer,
	      *gatherer->config.stopped_ns ?: now_or_end(gatherer) + NS_PER_SECOND);
	if (span_writer_last_loss(writer, &loss))
		keep(gatherer, &writer->thread, &loss, 0);
	if (writer->is_spoiled)
		tell_of_ring(gatherer, -EBADMSG);
	span_writer_free(writer);
	gatherer->writer_count--;
}

static void retire_ended(struct gatherer *gatherer)
{
	bool thoroughly = gatherer->writer_count >= gatherer->purge_at;

	for (struct span_writer **at = &gatherer->writers, *writer; (writer = *at);) {
		if (gatherer->has_ended || span_writer_has_ended(writer, thoroughly)) {
			*at = writer->next;
			retire(gatherer, writer);
		} else {
			at = &writer->next;
		}
	}
	if (thoroughly)
		gatherer->purge_at = 2 * gatherer->writer_count + FEW_WRITERS;
}

/* Returns whether any ring had anything. */
static bool sweep(struct gatherer *gatherer)
{
	u64 until = now_or_end(gatherer), length = until - MIN(until, gatherer->swept_ns);
	bool found = false;

	admit(gatherer);
	if (stock_is_full(&gatherer->stock) && !gatherer->has_ended)
		return true;
	for (int left = gatherer->stock.history ? SLICES : 1; left--;)
		for (struct span_writer *writer = gatherer->writers; writer; writer = writer->next)
			found |= drain(gatherer, writer, until - length / SLICES * left);
	gatherer->swept_ns = until;
	retire_ended(gatherer);
	if (judge_failure(gatherer->judge))
		tell_once(gatherer, &gatherer->told_of_trigger,
			  "a program's span cannot fire a trigger with this recorder",
			  judge_failure(gatherer->judge));
	return found;
}

/*
 * For triggers it looks often while marks come, and then asks for a bell. An event that was under
 * way may not ring that, so it looks once more before it sleeps.
 */
static int choose_timeout(struct gatherer *gatherer, bool found, bool timed_out)
{
	if (!judge_has_triggers(gatherer->judge))
		return stock_is_full(&gatherer->stock) ? PROMPT_MS : -1;
	if (found || !timed_out) {
		gatherer->bells_wanted = false;
		return PROMPT_MS;
	}
	if (gatherer->bells_wanted)
		return -1;
	for (struct span_writer *writer = gatherer->writers; writer; writer = writer->next)
		__atomic_store_n(&writer->ring->wants_bell, true, __ATOMIC_SEQ_CST);
	gatherer->bells_wanted = true;
	return PROMPT_MS;
}

static void *gather(void *argument)
{
	struct gatherer *gatherer = argument;
	struct pollfd sources[] = { { gatherer->leave, POLLIN },
				    { gatherer->door.sockets[GATHER_ABSTRACT], POLLIN },
				    { gatherer->door.sockets[GATHER_FILE], POLLIN } };
	int timeout = -1;

	pthread_setname_np(pthread_self(), "rubato-gather");
	for (;;) {
		bool timed_out = !poll(sources, ARRAY_SIZE(sources), timeout), has_piece;

		if (sources[0].revents)
			return NULL;
		pthread_mutex_lock(&gatherer->lock);
		timeout = choose_timeout(gatherer, sweep(gatherer), timed_out);
		has_piece = !gatherer->stock.history && gatherer->stock.size;
		pthread_mutex_unlock(&gatherer->lock);
		if (has_piece)
			gatherer->config.alert(gatherer->config.context);
	}
}

int gatherer_new(const struct gatherer_config *config, struct gatherer **made, struct error *error)
{
	struct gatherer *gatherer = calloc(1, sizeof(*gatherer));
	int ret;

	*made = gatherer;
	if (!gatherer)
		return error_no_memory(error);
	gatherer->config = *config;
	gatherer->since = gatherer->swept_ns = clock_ns(CLOCK_BOOTTIME);
	gatherer->leave = eventfd(0, EFD_CLOEXEC);
	pthread_mutex_init(&gatherer->lock, NULL);
	stock_init(&gatherer->stock, config->trace, config->history);
	ret = door_open(&gatherer->door, &config->key, error);
	if (ret)
		return ret;
	if (gatherer->leave < 0 || judge_new(config->rules, config->recorder, &gatherer->judge))
		return error_errno(error, -errno, "cannot gather the programs' spans");
	ret = host_start_thread(&gatherer->thread, gather, gatherer, error);
	gatherer->has_thread = !ret;
	return ret;
}

void gatherer_end(struct gatherer *gatherer)
{
	if (!gatherer || gatherer->has_ended)
		return;
	eventfd_write(gatherer->leave, 1);
	if (gatherer->has_thread)
		pthread_join(gatherer->thread, NULL);
	pthread_mutex_lock(&gatherer->lock);
	gatherer->has_ended = true;
	/* A thread whose ring is dropped calls again, and must then find nobody. */
	admit(gatherer);
	door_close(&gatherer->door);
	sweep(gatherer);
	pthread_mutex_unlock(&gatherer->lock);
}

void gatherer_free(struct gatherer *gatherer)
{
	if (!gatherer)
		return;
	gatherer_end(gatherer);
	stock_release(&gatherer->stock);
	judge_free(gatherer->judge);
	cleanup_close(&gatherer->leave);
	free(gatherer);
}

/* Storing */

static int put_piece(struct sink *sink, const struct piece *piece, struct error *error)
{
	char path[PIECE_PATH_SIZE];
	int ret = sink->room ? sink->room->begin_write(sink->room, piece->size, error) : 0;

	if (ret)
		return ret;
	piece_name_format(&piece->name, path);
	ret = sink->ops->put(sink, &(struct sink_file){ path, piece->data, piece->size }, error);
	if (sink->room)
		sink->room->end_write(sink->room, piece->size);
	if (ret)
		return ret;
	sink->bytes += piece->size;
	sink->has_records = true;
	return 0;
}

/* Of the oldest that starts from `first` to before `end`. Returns 1, 0 if none does, or -ENOMEM. */
static int copy_piece(struct gatherer *gatherer, u64 first, u64 end, struct piece *copy)
{
	const struct stocked *stocked;
	int ret = 0;

	pthread_mutex_lock(&gatherer->lock);
	TAILQ_FOREACH(stocked, &gatherer->stock.pieces, link)
		if (stocked->piece.name.first >= first)
			break;
	if (stocked && stocked->piece.name.first < end) {
		*copy = stocked->piece;
		copy->data = malloc(copy->size);
		ret = copy->data ? 1 : -ENOMEM;
	}
	if (ret > 0)
		memcpy(copy->data, stocked->piece.data, copy->size);
	pthread_mutex_unlock(&gatherer->lock);
	return ret;
}

void gatherer_cut(struct gatherer *gatherer)
{
	if (!gatherer)
		return;
	pthread_mutex_lock(&gatherer->lock);
	sweep(gatherer);
	stock_finish_piece(&gatherer->stock);
	pthread_mutex_unlock(&gatherer->lock);
}

int gatherer_store(struct gatherer *gatherer, struct sink *sink, struct error *error)
{
	struct piece piece = { 0 };
	struct stock *stock;
	u64 end;
	int ret;

	if (!gatherer || !sink)
		return 0;
	stock = &gatherer->stock;
	pthread_mutex_lock(&gatherer->lock);
	/* The programs may go on faster than the sink takes it. */
	end = stock->maker.name.first;
	pthread_mutex_unlock(&gatherer->lock);
	while ((ret = copy_piece(gatherer, piece.name.end, end, &piece)) > 0) {
		ret = put_piece(sink, &piece, error);
		free(piece.data);
		if (ret)
			return ret;
		pthread_mutex_lock(&gatherer->lock);
		if (!stock->history)
			stock_remove(stock, TAILQ_FIRST(&stock->pieces));
		pthread_mutex_unlock(&gatherer->lock);
	}
	return ret ? error_no_memory(error) : 0;
}

int gatherer_flush(struct gatherer *gatherer, struct sink *sink, struct error *error)
{
	gatherer_cut(gatherer);
	return gatherer_store(gatherer, sink, error);
}

void gatherer_give_up(struct gatherer *gatherer)
{
	if (!gatherer)
		return;
	pthread_mutex_lock(&gatherer->lock);
	stock_finish_piece(&gatherer->stock);
	stock_give_up(&gatherer->stock);
	pthread_mutex_unlock(&gatherer->lock);
}

struct program_counts gatherer_counts(struct gatherer *gatherer)
{
	struct program_counts counts = { 0 };

	if (!gatherer)
		return counts;
	pthread_mutex_lock(&gatherer->lock);
	counts = gatherer->stock.counts;
	pthread_mutex_unlock(&gatherer->lock);
	return counts;
}
