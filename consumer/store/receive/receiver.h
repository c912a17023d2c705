/* SPDX-License-Identifier: MIT */
/* The far end of a link: it stores what arrives, acknowledges it, and carries advice back. */
#ifndef RUBATO_RECEIVE_RECEIVER_H
#define RUBATO_RECEIVE_RECEIVER_H

#include "consumer/store/receive/observer.h"
#include "consumer/store/receive/store.h"

struct receiver_config {
	const char *source; /* "-", or a file or device to map */
	u64 size; /* of that, or 0 for its own */
	bool force; /* use it whatever it holds */
	bool once; /* leave when a trace has ended; on standard input, that ends it anyway */
	struct output_config store; /* its notice() is needed, and is the receiver's too */
	struct observer observer;
};

struct receiver_result {
	u64 events;
	bool damaged; /* something was skipped that nobody will send again */
	struct retention_toll removed;
};

/* With "-" it takes over standard input and output: see wire_to_standard(). */
int receiver_new(const struct receiver_config *config, struct receiver **receiver,
		 struct error *error);
void receiver_free(struct receiver *receiver);
DEFINE_CLEANUP(struct receiver *, receiver_free)

/* Once. Returns when the source has ended or it is stopped, with every chunk finished. */
int receiver_run(struct receiver *receiver, struct receiver_result *result, struct error *error);

/* From any thread, or a signal handler. */
void receiver_stop(struct receiver *receiver);

#endif
