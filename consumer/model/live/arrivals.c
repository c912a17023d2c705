// SPDX-License-Identifier: MIT
#include "consumer/model/live/arrivals.h"

#include <sys/param.h>

#include "consumer/read/symbols/symbols.h"

#define HEADER_SIZE sizeof(struct rubato_packet_header)
/* With this much waiting for a line, order across CPUs is given up. */
#define WAITING_MAX (32 << 20)

int arrivals_put_file(struct arrivals *arrivals, struct rubato_trace *trace, const char *name,
		      const char *data, size_t size)
{
	arrivals->schema_grew |= !strcmp(name, SCHEMA_JSON_PATH);
	if (trace && is_symbols_file(name) &&
	    recording_add_symbols(trace->recordings[0], data, size) == -ENOMEM)
		return -ENOMEM;
	return shelves_put_file(arrivals->shelves, name, data, size);
}

int arrivals_put_packet(struct arrivals *arrivals, const void *packet, size_t size)
{
	const struct rubato_packet_header *header = packet;
	void *records;
	int ret;

	if (size < HEADER_SIZE || rubato_packet_size(header) != size)
		return 0;
	ret = shelves_put_packet(arrivals->shelves, header, &records);
	if (ret)
		return ret == -EBADMSG ? 0 : ret;
	memcpy(records, header + 1, size - HEADER_SIZE);
	if (header->channel == RUBATO_CHANNEL_EVENTS)
		arrivals->newest = MAX(arrivals->newest, header->end.boot_ns);
	arrivals->waiting += size;
	if (arrivals->waiting > WAITING_MAX)
		arrivals->line = MAX(arrivals->line + 1, arrivals->newest);
	return 0;
}

void arrivals_drop_read(struct arrivals *arrivals)
{
	shelves_drop_before(arrivals->shelves, feed_horizon(&arrivals->feed));
	arrivals->waiting = 0;
}

int arrivals_make_round(struct arrivals *arrivals, struct rubato_trace *trace,
			struct rubato_trace **reopened, struct error *error)
{
	arrivals->feed.reach = arrivals->feed.final ? FEED_NO_REACH : arrivals->line;
	if (trace && !arrivals->schema_grew)
		return trace_rescan(trace) ? error_no_memory(error) : 0;
	arrivals->schema_grew = false;
	return shelves_open(arrivals->shelves, reopened, error);
}
