/* SPDX-License-Identifier: MIT */
/* How analysis sees what a receiver gets, and answers it. */
#ifndef RUBATO_RECEIVE_OBSERVER_H
#define RUBATO_RECEIVE_OBSERVER_H

#include "consumer/format/sink.h"
#include "consumer/store/link/listener.h"

struct receiver;

/*
 * All are optional. They come from the receiver's one thread, which stores nothing meanwhile, so
 * they must not block. What they are given lasts only for the call.
 */
struct observer {
	/*
	 * A trace begins, or this receiver joins one. `files` ends with one that has no name, and
	 * has the schema. It is not repeated for a new chunk, or when the same trace reconnects.
	 */
	void (*begin)(void *context, const struct sink_file *files);
	/*
	 * A whole packet, once, and in order within its stream; empty ones too. The header's
	 * checksum and size are right. Its records have not been checked.
	 */
	void (*packet)(void *context, const struct rubato_packet_header *packet);
	/* A side file that is new or has changed since then. */
	void (*file)(void *context, const struct sink_file *file);
	/* With --flush-every: all events before this time on CLOCK_BOOTTIME have been given. */
	void (*line)(void *context, u64 boot_ns);
	/* Nothing more has arrived for now. */
	void (*idle)(void *context);
	/* Once for each begin: the trace has ended, another takes its place, or we are leaving. */
	void (*end)(void *context);
	void *context;
};

/*
 * Sends up to LINK_ADVICE_MAX bytes to the traced side, at most once. From any thread, and without
 * waiting. ENOTCONN: nobody is there to hear. EAGAIN: the way back is full. EMSGSIZE.
 */
int receiver_advise(struct receiver *receiver, const void *message, size_t size);

#endif
