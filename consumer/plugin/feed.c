// SPDX-License-Identifier: MIT
#include "consumer/plugin/feed.h"

#include <poll.h>
#include <sys/param.h>

#include "consumer/plugin/channel.h"
#include "consumer/read/symbols/symbols.h"
#include "consumer/read/trace/shelves.h"

#define HEADER_SIZE sizeof(struct rubato_packet_header)
/* With this much waiting for a line, order across CPUs is given up. */
#define WAITING_MAX (32 << 20)
/* A worker that is behind takes so much in one round, however many lines that passes. */
#define ROUND_SIZE (1 << 20)

struct host_feed {
	struct feed feed;
	int fd;
	void (*progress)(void);
	struct shelves *shelves;
	struct feed_header header; /* of the message */
	u8 *message;
	bool schema_grew;
	u64 line;
	u64 newest; /* the end of any packet of events */
	size_t waiting; /* bytes, since the last round */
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

	host->schema_grew |= !strcmp(name, SCHEMA_JSON_PATH);
	if (trace && is_symbols_file(name) &&
	    recording_add_symbols(trace->recordings[0], data, size) == -ENOMEM)
		return -ENOMEM;
	return shelves_put_file(host->shelves, name, data, size);
}

/* One that is unsound is left out. The counts of the next make it a loss. */
static int take_packet(struct host_feed *host)
{
	const struct rubato_packet_header *header = (void *)host->message;
	size_t size = host->header.size;
	void *records;
	int ret;

	if (size < HEADER_SIZE || rubato_packet_size(header) != size)
		return 0;
	ret = shelves_put_packet(host->shelves, header, &records);
	if (ret)
		return ret == -EBADMSG ? 0 : ret;
	memcpy(records, header + 1, size - HEADER_SIZE);
	if (header->channel == RUBATO_CHANNEL_EVENTS)
		host->newest = MAX(host->newest, header->end.boot_ns);
	host->waiting += size;
	if (host->waiting > WAITING_MAX)
		host->line = MAX(host->line + 1, host->newest);
	return 0;
}

static int take_message(struct host_feed *host, struct rubato_trace *trace)
{
	switch (host->header.kind) {
	case FEED_FILE:
		return take_file(host, trace);
	case FEED_PACKET:
		return take_packet(host);
	case FEED_LINE:
		host->line = MAX(host->line, *(u64 *)host->message);
		return 0;
	default:
		host->feed.final = true;
		return 0;
	}
}

static bool round_is_due(const struct host_feed *host)
{
	if (host->feed.final)
		return true;
	if (host->line <= host->feed.reach)
		return false;
	return host->waiting >= ROUND_SIZE || poll(&(struct pollfd){ host->fd, POLLIN }, 1, 0) <= 0;
}

static int host_wait(struct feed *feed, struct rubato_trace *trace, struct rubato_trace **reopened,
		     struct error *error)
{
	struct host_feed *host = (struct host_feed *)feed;

	shelves_drop_before(host->shelves, feed->reach);
	for (host->waiting = 0; !round_is_due(host);) {
		int ret = read_message(host);

		if (ret < 0 || (ret && take_message(host, trace)))
			return error_no_memory(error);
		feed->final |= !ret;
	}
	feed->reach = feed->final ? FEED_NO_REACH : host->line;
	if (trace && !host->schema_grew)
		return trace_rescan(trace) ? error_no_memory(error) : 0;
	host->schema_grew = false;
	return shelves_open(host->shelves, reopened, error);
}

static void host_free(struct feed *feed)
{
	struct host_feed *host = (struct host_feed *)feed;

	shelves_release(host->shelves);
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
		.feed = { .wait = host_wait, .free = host_free },
		.fd = fd,
		.progress = progress,
		.shelves = shelves_new("the link"),
	};
	/* A recording starts with its side files. */
	for (ret = host->shelves ? 1 : -ENOMEM; ret > 0 && !host->schema_grew;) {
		ret = read_message(host);
		if (ret > 0 && host->header.kind == FEED_FILE && take_file(host, NULL))
			ret = -ENOMEM;
	}
	if (ret > 0)
		*feed = &host->feed;
	else
		host_free(&host->feed);
	return ret;
}
