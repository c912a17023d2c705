/* SPDX-License-Identifier: MIT */
/*
 * A sink stores one trace, chunk or snapshot: side files, and the packets of each stream. Any
 * number of threads may use it at once, but each stream has one at a time. Any call may block.
 */
#ifndef RUBATO_FORMAT_SINK_H
#define RUBATO_FORMAT_SINK_H

#include <sys/uio.h>

#include "consumer/base/error.h"
#include "consumer/format/schema/channel.h"

#define SINK_BATCH 64 /* the most packets in one append */

struct sink;

/* Tells the user of something that happened to the named trace. From any thread. */
typedef void notice_fn(const char *name, const char *text);

struct sink_stream {
	enum rubato_channel channel;
	u32 cpu;
	u64 offset; /* of its end */
	int handle; /* the sink's own */
};

struct sink_file {
	const char *name; /* as in a trace's folder */
	char *data;
	size_t size;
};

struct sink_ops {
	/* Adds a side file, or replaces it whole: no reader sees a mixture. */
	int (*put)(struct sink *sink, const struct sink_file *file, struct error *error);
	/*
	 * Optional. Makes the stream end at its offset: 0 for a new one, or else a cursor to carry
	 * on from, perhaps on a stream that is open. ESTALE: the bytes before that are gone.
	 */
	int (*open)(struct sink *sink, struct sink_stream *stream, struct error *error);
	/*
	 * Stores packets, one to a vector, at the stream's offset, which the caller then moves.
	 * Returns how many, and at least one, or else an error; it never keeps part of one. Those
	 * that it counts are written or acknowledged, so their sub-buffers can be released.
	 */
	int (*append)(struct sink *sink, const struct sink_stream *stream,
		      const struct iovec *packets, int count, struct error *error);
	/* Optional. ESTALE if somebody has removed what the stream stored. */
	int (*check)(struct sink *sink, const struct sink_stream *stream, struct error *error);
	/* Optional. All events before this time have been appended. */
	void (*line)(struct sink *sink, u64 boot_ns);
	/* After the last append. */
	int (*finish)(struct sink *sink, struct error *error);
	void (*free)(struct sink *sink);
};

/* Is shown the packets that a sink has stored, by the thread that appended them. */
struct sink_tap {
	void (*see)(struct sink_tap *tap, const struct iovec *packets, int count);
};

/* Is offered each packet of events before it is stored. */
struct sink_editor {
	/* Returns 1 with a packet to store in its place, which the caller frees; or 0 or -ENOMEM. */
	int (*edit)(struct sink_editor *editor, struct sink *sink, const struct iovec *packet,
		    struct iovec *edited);
};

/* Is asked for room before packets are appended, and told when they have been. */
struct sink_room {
	int (*begin_write)(struct sink_room *room, u64 bytes, struct error *error);
	void (*end_write)(struct sink_room *room, u64 bytes);
};

struct sink {
	const struct sink_ops *ops;
	const char *path; /* for messages and hooks */
	u64 chunk; /* its number in a series, from 1 */
	_Atomic u64 bytes; /* kept by whoever appends */
	_Atomic u64 stored; /* by a sink that does not store packets as they are; else 0 */
	_Atomic bool has_records; /* also kept by whoever appends */
	u64 limit; /* the size at which it is rotated, or 0 */
	struct sink *next; /* its owner's */
	struct sink_editor *editor; /* optional */
	struct sink_tap *tap; /* optional */
	struct sink_room *room; /* optional */
};

static inline u64 sink_size(const struct sink *sink)
{
	u64 stored = sink->stored;

	return stored ?: sink->bytes;
}

/* Side files and empty packets alone never fill a chunk. */
static inline bool sink_is_full(const struct sink *sink)
{
	return sink->limit && sink->has_records && sink->bytes >= sink->limit &&
	       sink_size(sink) >= sink->limit;
}

/* In a list that starts with `sink`. NULL if it is not there. */
static inline struct sink *sink_find(struct sink *sink, u64 chunk)
{
	while (sink && sink->chunk != chunk)
		sink = sink->next;
	return sink;
}

/* `files` ends with one that has no name. */
static inline int sink_put_all(struct sink *sink, const struct sink_file *files,
			       struct error *error)
{
	int ret = 0;

	for (; !ret && files->name; files++)
		ret = sink->ops->put(sink, files, error);
	return ret;
}

#endif
