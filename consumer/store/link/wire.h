/* SPDX-License-Identifier: MIT */
/* Carries bytes both ways between the traced side and a receiver. Only hang_up() ever waits. */
#ifndef RUBATO_LINK_WIRE_H
#define RUBATO_LINK_WIRE_H

#include <sys/types.h>

#include "common/types.h"
#include "consumer/base/error.h"

struct wire;

struct wire_ops {
	/* Starts a connection, whose bytes are no other's. EAGAIN: nobody is there yet. */
	int (*connect)(struct wire *wire, struct error *error);
	/* Both return how many bytes they moved, perhaps 0. After an error, hang up. */
	ssize_t (*send)(struct wire *wire, const void *data, size_t size, struct error *error);
	ssize_t (*receive)(struct wire *wire, void *data, size_t size, struct error *error);
	/* Fails if a command did. One that outlasts `patience_ns` is killed. */
	int (*hang_up)(struct wire *wire, u64 patience_ns, struct error *error);
	void (*free)(struct wire *wire);
};

struct wire {
	const struct wire_ops *ops;
	bool polled; /* nothing tells of a change: look again soon */
	bool expects_answer; /* the other end can only be a receiver */
	int in; /* unless polled; -1 once that direction has ended */
	int out;
};

/* Until the wire may have something, or room if `to_send`, or `wake` is readable. -1: no limit. */
void wire_wait(const struct wire *wire, bool to_send, int wake, int timeout_ms);

/* To a shell command, which each connection runs anew. */
int wire_to_command(const char *command, struct wire **wire, struct error *error);

/*
 * Standard input and output, for one connection. It takes both for itself: afterwards the first
 * is empty, and the second is standard error. Only a pipe or a socket is answered.
 */
int wire_to_standard(struct wire **wire, struct error *error);

enum wire_side {
	WIRE_HOST,
	WIRE_BOARD
};

struct wire_memory {
	const char *path;
	const char *name; /* for messages */
	enum wire_side side;
	u64 size; /* or 0 for the file's own */
	enum {
		WIRE_IF_BLANK, /* or known: its first page is all zeros, or has been a link's */
		WIRE_IF_KNOWN,
		WIRE_REGARDLESS
	} use;
};

/* Through a file or device that both sides map. EMEDIUMTYPE: it holds something else. */
int wire_to_memory(const struct wire_memory *memory, struct wire **wire, struct error *error);

/* The host's side of that, by a PCI address or an absolute path. */
int wire_to_pci(const char *address, struct wire **wire, struct error *error);

#endif
