/* SPDX-License-Identifier: MIT */
/* How the traced side hears from a receiver. */
#ifndef RUBATO_LINK_LISTENER_H
#define RUBATO_LINK_LISTENER_H

#include <stddef.h>

#define LINK_ADVICE_MAX 8192

/*
 * Both are optional. They come from the link's own thread, one at a time, and never once the
 * output is freed. Acknowledgements wait meanwhile, so they must not wait for the trace's output.
 */
struct link_listener {
	/* From 1 to LINK_ADVICE_MAX bytes, in private memory. The other side chose every one. */
	void (*advice)(void *context, const void *message, size_t size);
	/* The receiver has gone, or the link is closing. Advice may come again from the next. */
	void (*ended)(void *context);
	void *context;
};

#endif
