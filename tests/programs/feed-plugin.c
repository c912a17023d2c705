// SPDX-License-Identifier: MIT
/*
 * feed-plugin SPEC TRACE... gives a plug-in stored traces the way that a receiver gives it live ones:
 * packet by packet as they end, and with a line after each. Advice is printed.
 */
#include <err.h>
#include <sys/param.h>

#include "consumer/plugin/host.h"

static void complain(const struct error *error)
{
	warnx("%s", error->cause);
}

static void print_advice(void *context, const void *message, size_t size)
{
	struct advice advice;

	if (advice_decode(message, size, &advice, NULL))
		errx(1, "malformed advice");
	warnx("%s: %s", advice.plugin, advice_describe(&advice).text);
}

static void feed_packet(const struct observer *observer, const struct rubato_trace *trace,
			const struct packet_entry *entry)
{
	CLEANUP(free) void *packet = malloc(entry->size);

	if (!packet || trace_read_packet(trace, entry, packet, entry->size))
		errx(1, "cannot read a packet");
	observer->packet(observer->context, packet);
}

static void feed(const struct observer *observer, const struct rubato_trace *trace)
{
	CLEANUP(free) size_t *next = calloc(trace->stream_count, sizeof(*next));
	struct sink_file files[2] = { { SCHEMA_JSON_PATH } };
	struct source *source = trace->sources[0];

	if (!next || source->ops->side_file(source, files->name, SCHEMA_JSON_MAX, &files->data,
					    &files->size))
		errx(1, "cannot read the schema");
	observer->begin(observer->context, files);
	free(files->data);
	for (;;) {
		const struct packet_entry *first = NULL;
		u64 line = trace->end;
		size_t chosen = 0;

		for (size_t i = 0; i < trace->stream_count; i++) {
			const struct packet_entry *entry = &trace->streams[i]->packets[next[i]];

			if (next[i] == trace->streams[i]->count)
				continue;
			line = MIN(line, entry->time);
			if (!first || entry->end_time < first->end_time) {
				first = entry;
				chosen = i;
			}
		}
		observer->line(observer->context, line);
		/* A plug-in that is behind takes several lines as one. */
		usleep(2000);
		if (!first)
			break;
		feed_packet(observer, trace, first);
		next[chosen]++;
	}
	observer->end(observer->context);
}

int main(int argc, char **argv)
{
	struct plugin_host_config config = { .output = STDOUT_FILENO,
					     .timeout_ns = 60 * NS_PER_SECOND,
					     .complain = complain,
					     .advise = print_advice };
	struct error error = { 0 };
	struct plugin_host *host;
	struct observer observer;

	if (!strcmp(argv[0], WORKER_NAME))
		return worker_main(argc, argv);
	if (argc < 3 || plugin_host_new(&config, argv + 1, 1, &host, &error))
		errx(1, "%s", argc < 3 ? "usage: feed-plugin SPEC TRACE..." : error.cause);
	observer = plugin_host_observer(host);
	for (int i = 2; i < argc; i++) {
		CLEANUP(rubato_trace_close) struct rubato_trace *trace = NULL;

		if (trace_open((const char *const *)argv + i, 1, &trace, &error))
			errx(1, "%s", error.cause);
		feed(&observer, trace);
	}
	return !plugin_host_finish(host);
}
