// SPDX-License-Identifier: MIT
#include "consumer/plugin/feed.h"

#include <poll.h>
#include <sys/param.h>

#include "consumer/model/live/arrivals.h"
#include "consumer/plugin/channel.h"

/* A worker that is behind takes so much in one round, however many lines that passes. */
#define ROUND_SIZE (1 << 20)

struct host_feed {
	struct arrivals arrivals;
	int fd;
	void (*progress)(void);
	struct feed_header header; /* of the message */
	u8 *message;
};

static bool read_all(int fd, void *buffer, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = read(fd, (char *)buffer + done, size - done);

		if (got > 0)
			done += got;
		else if (!got || errno != EINTR)
			return false;
	}
	return true;
}

/* Returns 1, or 0 if the host has hung up. */
static int read_message(struct host_feed *host)
{
	free(TAKE(host->message));
	if (!read_all(host->fd, &host->header, sizeof(host->header)))
		return 0;
	host->message = malloc(MAX(host->header.size, 1));
	if (!host->message)
		return -ENOMEM;
	host->progress();
	return read_all(host->fd, host->message, host->header.size);
}

static int take_file(struct host_feed *host, struct rubato_trace *trace)
{
	const char *name = (char *)host->message, *data = name + strlen(name) + 1;
	size_t size = host->header.size - (data - name);

	return arrivals_put_file(&host->arrivals, trace, name, data, size);
}

static int take_message(struct host_feed *host, struct rubato_trace *trace)
{
	switch (host->header.kind) {
	case FEED_FILE:
		return take_file(host, trace);
	case FEED_PACKET:
		return arrivals_put_packet(&host->arrivals, host->message, host->header.size);
	case FEED_LINE:
		host->arrivals.line = MAX(host->arrivals.line, *(u64 *)host->message);
		return 0;
	default:
		host->arrivals.feed.final = true;
		return 0;
	}
}

static bool round_is_due(const struct host_feed *host)
{
	if (host->arrivals.feed.final)
		return true;
	if (host->arrivals.line <= host->arrivals.feed.reach)
		return false;
	return host->arrivals.waiting >= ROUND_SIZE ||
	       poll(&(struct pollfd){ host->fd, POLLIN }, 1, 0) <= 0;
}

static int host_wait(struct feed *feed, struct rubato_trace *trace, struct rubato_trace **reopened,
		     struct error *error)
{
	struct host_feed *host = (struct host_feed *)feed;

	arrivals_drop_read(&host->arrivals);
	while (!round_is_due(host)) {
		int ret = read_message(host);

		if (ret < 0 || (ret && take_message(host, trace)))
			return error_no_memory(error);
		feed->final |= !ret;
	}
	return arrivals_make_round(&host->arrivals, trace, reopened, error);
}

static void host_free(struct feed *feed)
{
	struct host_feed *host = (struct host_feed *)feed;

	shelves_release(host->arrivals.shelves);
	free(host->message);
	free(host);
}

int feed_of_host(int fd, void (*progress)(void), struct feed **feed)
{
	struct host_feed *host = malloc(sizeof(*host));
	int ret;

	if (!host)
		return -ENOMEM;
	*host = (struct host_feed){
		.arrivals.feed = { .wait = host_wait, .free = host_free },
		.fd = fd,
		.progress = progress,
		.arrivals.shelves = shelves_new("the link"),
	};
	/* A recording starts with its side files. */
	for (ret = host->arrivals.shelves ? 1 : -ENOMEM; ret > 0 && !host->arrivals.schema_grew;) {
		ret = read_message(host);
		if (ret > 0 && host->header.kind == FEED_FILE && take_file(host, NULL))
			ret = -ENOMEM;
	}
	if (ret > 0)
		*feed = &host->arrivals.feed;
	else
		host_free(&host->arrivals.feed);
	return ret;
}
