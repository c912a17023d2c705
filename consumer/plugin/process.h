/* SPDX-License-Identifier: MIT */
/* A plug-in as its host sees it: a process to feed, to hear and to watch. Nothing here blocks. */
#ifndef RUBATO_PLUGIN_PROCESS_H
#define RUBATO_PLUGIN_PROCESS_H

#include <stdatomic.h>
#include <sys/queue.h>

#include "consumer/plugin/channel.h"
#include "consumer/plugin/worker.h"

/* Bytes that may wait for one plug-in. It misses the packets past that, and sees them as lost. */
#define PROCESS_BACKLOG_MAX (64U << 20)

/* A message of the feed, shared by all who wait for it. */
struct parcel {
	atomic_uint users;
	struct feed_header header;
	u8 data[];
};

/* With one user. `name` is a side file's, or NULL. */
struct parcel *parcel_new(enum feed_kind kind, const char *name, const void *data, size_t size);
void parcel_put(struct parcel *parcel);

struct process {
	TAILQ_ENTRY(process) link;
	char name[ADVICE_NAME_SIZE];
	pid_t pid;
	int exit; /* a pidfd */
	int feed; /* -1 once it is closed, and for a stored trace */
	int replies;
	int output; /* borrowed */
	bool is_live;
	bool is_ready;
	bool is_ending; /* the feed closes once the backlog has gone */
	int client; /* who waits for it to load or unload, or -1 */

	STAILQ_HEAD(, waiting) backlog;
	size_t backlog_size;
	size_t sent; /* of the first parcel */
	u64 missed; /* packets */

	const atomic_uint *pulse;
	unsigned int last_pulse;
	u64 last_progress;
	struct error failure;
};

/* `output` becomes its standard output. With a stored trace, the caller must have one thread. */
int process_start(const char *spec, const struct worker_trace *stored, int output,
		  struct process **process, struct error *error);
/* Kills it if need be, and waits for it. `error` gets why it ended, unless that was in order. */
int process_end(struct process *process, struct error *error);

void process_offer(struct process *process, struct parcel *parcel);
void process_feed(struct process *process);
void process_close_feed(struct process *process);

/* False if there is none now. It keeps a failure for process_end(). */
bool process_hear(struct process *process, struct reply *reply);
/* Kills it if it has been stuck for so long. */
void process_watch(struct process *process, u64 timeout_ns);

#endif
