// SPDX-License-Identifier: MIT
#include "consumer/model/live/inbox.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "consumer/model/live/arrivals.h"

#define ROUND_SIZE (4U << 20) /* so much since the last line asks for another */
#define QUEUED_MAX (16U << 20)

/* A packet, or a side file with its name after it. */
struct letter {
	STAILQ_ENTRY(letter) link;
	const char *name;
	size_t size;
	u64 data[];
};

STAILQ_HEAD(letters, letter);

struct inbox {
	struct arrivals arrivals; /* the reader's own */
	struct sink sink;
	void (*hurry)(void *context);
	void *context;
	int bell;

	pthread_mutex_t lock;
	pthread_cond_t has_room;
	struct letters letters;
	size_t queued;
	size_t since_line;
	u64 line;
	bool writer_left;
	bool reader_left;
};

static struct inbox *inbox_of(struct sink *sink)
{
	return (struct inbox *)((char *)sink - offsetof(struct inbox, sink));
}

static void free_letters(struct letters *letters)
{
	for (struct letter *letter; (letter = STAILQ_FIRST(letters)); free(letter))
		STAILQ_REMOVE_HEAD(letters, link);
}

/* The sink */

static int post(struct inbox *inbox, const char *name, const void *data, size_t size)
{
	struct letter *letter = malloc(sizeof(*letter) + size + (name ? strlen(name) + 1 : 0));
	bool is_due;

	if (!letter)
		return -ENOMEM;
	letter->size = size;
	letter->name = name ? strcpy((char *)letter->data + size, name) : NULL;
	memcpy(letter->data, data, size);

	pthread_mutex_lock(&inbox->lock);
	/* Side files come before anybody reads, so only packets wait. */
	while (!name && inbox->queued >= QUEUED_MAX && !inbox->reader_left) {
		eventfd_write(inbox->bell, 1);
		pthread_cond_wait(&inbox->has_room, &inbox->lock);
	}
	is_due = !name && inbox->since_line < ROUND_SIZE && inbox->since_line + size >= ROUND_SIZE;
	if (!name) {
		inbox->since_line += size;
		inbox->queued += size;
	}
	STAILQ_INSERT_TAIL(&inbox->letters, letter, link);
	if (inbox->reader_left)
		free_letters(&inbox->letters);
	pthread_mutex_unlock(&inbox->lock);
	if (is_due)
		inbox->hurry(inbox->context);
	return 0;
}

static int put(struct sink *sink, const struct sink_file *file, struct error *error)
{
	if (post(inbox_of(sink), file->name, file->data, file->size))
		return error_no_memory(error);
	return 0;
}

static int append(struct sink *sink, const struct sink_stream *stream, const struct iovec *packets,
		  int count, struct error *error)
{
	for (int i = 0; i < count; i++)
		if (post(inbox_of(sink), NULL, packets[i].iov_base, packets[i].iov_len))
			return i ? i : error_no_memory(error);
	return count;
}

static void draw_line(struct sink *sink, u64 boot_ns)
{
	struct inbox *inbox = inbox_of(sink);

	pthread_mutex_lock(&inbox->lock);
	inbox->line = boot_ns;
	inbox->since_line = 0;
	eventfd_write(inbox->bell, 1);
	pthread_mutex_unlock(&inbox->lock);
}

static int finish(struct sink *sink, struct error *error)
{
	return 0;
}

static void writer_leaves(struct sink *sink)
{
	struct inbox *inbox = inbox_of(sink);

	pthread_mutex_lock(&inbox->lock);
	inbox->writer_left = true;
	eventfd_write(inbox->bell, 1);
	pthread_mutex_unlock(&inbox->lock);
}

/* The feed */

static void collect(struct inbox *inbox, struct letters *letters)
{
	struct arrivals *arrivals = &inbox->arrivals;

	while (poll(&(struct pollfd){ inbox->bell, POLLIN }, 1, -1) < 0 && errno == EINTR)
		continue;
	pthread_mutex_lock(&inbox->lock);
	eventfd_read(inbox->bell, &(eventfd_t){ 0 });
	STAILQ_CONCAT(letters, &inbox->letters);
	inbox->queued = 0;
	arrivals->line = MAX(arrivals->line, inbox->line);
	arrivals->feed.final = inbox->writer_left;
	pthread_cond_broadcast(&inbox->has_room);
	pthread_mutex_unlock(&inbox->lock);
}

static int take_letters(struct inbox *inbox, struct rubato_trace *trace)
{
	struct letters letters = STAILQ_HEAD_INITIALIZER(letters);
	struct letter *letter;
	int ret = 0;

	collect(inbox, &letters);
	STAILQ_FOREACH(letter, &letters, link) {
		if (letter->name)
			ret = arrivals_put_file(&inbox->arrivals, trace, letter->name,
						(const char *)letter->data, letter->size);
		else
			ret = arrivals_put_packet(&inbox->arrivals, letter->data, letter->size);
		if (ret)
			break;
	}
	free_letters(&letters);
	return ret;
}

static int wait_for_round(struct feed *feed, struct rubato_trace *trace,
			  struct rubato_trace **reopened, struct error *error)
{
	struct inbox *inbox = (struct inbox *)feed;

	arrivals_drop_read(&inbox->arrivals);
	while (!feed->final && inbox->arrivals.line <= feed->reach)
		if (take_letters(inbox, trace))
			return error_no_memory(error);
	return arrivals_make_round(&inbox->arrivals, trace, reopened, error);
}

static void reader_leaves(struct feed *feed)
{
	struct inbox *inbox = (struct inbox *)feed;

	pthread_mutex_lock(&inbox->lock);
	inbox->reader_left = true;
	pthread_cond_broadcast(&inbox->has_room);
	pthread_mutex_unlock(&inbox->lock);
}

struct inbox *inbox_new(void (*hurry)(void *context), void *context)
{
	static const struct sink_ops ops = { .put = put,
					     .append = append,
					     .line = draw_line,
					     .finish = finish,
					     .free = writer_leaves };
	struct inbox *inbox = malloc(sizeof(*inbox));

	if (!inbox)
		return NULL;
	*inbox = (struct inbox){
		.arrivals = { { wait_for_round, reader_leaves }, shelves_new("the recording") },
		.sink = { &ops, "memory" },
		.hurry = hurry,
		.context = context,
		.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.has_room = PTHREAD_COND_INITIALIZER,
		.letters = STAILQ_HEAD_INITIALIZER(inbox->letters),
	};
	if (inbox->arrivals.shelves && inbox->bell >= 0)
		return inbox;
	inbox_free(inbox);
	return NULL;
}

void inbox_free(struct inbox *inbox)
{
	if (!inbox)
		return;
	free_letters(&inbox->letters);
	shelves_release(inbox->arrivals.shelves);
	cleanup_close(&inbox->bell);
	free(inbox);
}

struct sink *inbox_sink(struct inbox *inbox)
{
	return &inbox->sink;
}

struct feed *inbox_feed(struct inbox *inbox)
{
	return &inbox->arrivals.feed;
}

int inbox_descriptor(const struct inbox *inbox)
{
	return inbox->bell;
}
