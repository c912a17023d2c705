/* SPDX-License-Identifier: MIT */
/* Between a plug-in's process, the worker, and its host. Both are the same program. */
#ifndef RUBATO_PLUGIN_CHANNEL_H
#define RUBATO_PLUGIN_CHANNEL_H

#include "consumer/plugin/advice.h"

/* The worker's descriptors. */
struct channels {
	int feed; /* a stream from the host; its end is the worker's */
	int replies; /* datagrams to the host */
	int pulse; /* shared memory: a word that rises with progress, and is odd in the plug-in */
};

#define CHANNELS_FORMAT "%d,%d,%d"

enum feed_kind {
	FEED_FILE, /* a side file's name, a NUL, and its bytes */
	FEED_PACKET,
	FEED_LINE, /* a u64 time: every event before it has been fed */
	FEED_END /* of a recording; another may follow, from its side files on */
};

struct feed_header {
	u32 kind;
	u32 size; /* of what follows */
};

enum reply_kind {
	REPLY_READY,
	REPLY_ADVICE,
	REPLY_WARNING,
	REPLY_FAILURE
};

struct reply {
	enum reply_kind kind;
	union {
		struct advice advice;
		struct error error;
	};
};

#endif
