/* SPDX-License-Identifier: MIT */
/* Where one trace, chunk or snapshot is stored: the bytes of its streams, and its side files. */
#ifndef RUBATO_FORMAT_SOURCE_H
#define RUBATO_FORMAT_SOURCE_H

#include <sys/types.h>

#include "consumer/base/error.h"
#include "consumer/format/schema/channel.h"

#define SOURCE_MENDED 1

struct source;

struct source_stream {
	u32 channel;
	u32 cpu;
	u64 size;
};

/* Thousands of sources may be open at once, and several threads may read one. */
struct source_ops {
	/* Returns the bytes read, which are fewer only where the stream ends or has a hole. */
	ssize_t (*read)(struct source *source, const struct source_stream *stream, u64 offset,
			void *buffer, size_t size);
	/*
	 * By its path in a trace's folder. The caller frees *data. SOURCE_MENDED: the data are right,
	 * but what is stored is not. EBADMSG: damaged. EFBIG: larger than `limit`.
	 */
	int (*side_file)(struct source *source, const char *path, size_t limit, char **data,
			 size_t *size);
	void (*free)(struct source *source);
	/* Of stored traces: the side files, perhaps with repeats, until a result is not zero. */
	int (*side_names)(struct source *source, int (*visit)(void *context, const char *path),
			  void *context);
};

struct source {
	const struct source_ops *ops;
	char *name; /* for messages */
	struct source_stream *streams;
	size_t stream_count;
	bool sealed; /* a folder of version 2; known once its schema has been read */
};

/* A stream's file is named this, '_' and the CPU. */
extern const char *const source_channel_names[STREAM_CHANNELS];

bool directory_is_trace(const char *path);
int directory_open(const char *path, struct source **source, struct error *error);

#endif
