// SPDX-License-Identifier: MIT
#include "consumer/store/sink/census.h"

#include <fcntl.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/read_at.h"
#include "consumer/format/flat/index.h"
#include "consumer/store/sink/folder.h"

/* Returns whether it is a packet of events. */
static bool count_packet(const struct rubato_packet_header *header, struct census *census)
{
	if (header->magic != RUBATO_PACKET_MAGIC || !channel_has_events(header->channel) ||
	    rubato_packet_size(header) < sizeof(*header))
		return false;
	census->events += header->events;
	census->bytes += rubato_packet_size(header) - sizeof(*header);
	return true;
}

static int count_stream(int folder, const char *name, void *census)
{
	CLEANUP(close) int fd = -1;
	struct rubato_packet_header header;
	u64 offset = 0;

	if (folder_owns(name))
		fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	while (fd >= 0 && read_at(fd, &header, sizeof(header), offset) == sizeof(header) &&
	       count_packet(&header, census))
		offset += rubato_packet_size(&header);
	return 0;
}

static void count_file(int fd, struct census *census)
{
	struct flat_index index = { 0 };

	flat_index_load(&index, fd);
	for (size_t i = 0; i < index.count; i++)
		if (index.entries[i].header.kind == FLAT_PACKET)
			count_packet((const void *)index.entries[i].lead, census);
	free(index.entries);
}

struct census census_take(int series, const char *name)
{
	CLEANUP(close)
	int fd = openat(series, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct census census = { 0 };

	if (fd >= 0 && folder_each(fd, count_stream, &census) == -ENOTDIR)
		count_file(fd, &census);
	return census;
}
