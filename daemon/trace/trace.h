/* SPDX-License-Identifier: MIT */
/*
 * One running trace, in `rubato record` and in rubatod alike.
 *
 * Its drain threads write packets. A further thread, the keeper, does everything else that touches
 * the output: it rotates, applies retention, retries after a failure and ends the trace. Between
 * creation and trace_free(), any thread may make any call at any time. Those with a timeout wait
 * for the keeper; after ETIMEDOUT the work still gets done once the output answers. The others
 * never wait for the trace's output.
 */
#ifndef RUBATO_DAEMON_TRACE_H
#define RUBATO_DAEMON_TRACE_H

#include <limits.h>

#include "consumer/base/clock.h"
#include "consumer/format/schema/stretch.h"
#include "consumer/store/drain/snapshot.h"
#include "consumer/store/recover/survivor.h"
#include "consumer/store/sink/hook.h"
#include "consumer/store/sink/space.h"
#include "daemon/trace/options.h"

struct gather_key;
struct trace;

/* The first two come from the trace's own threads, and must not wait for the trace. */
struct trace_listener {
	notice_fn *notice; /* a line for the log */
	void (*ended)(void *context); /* optional: the trace has ended, for whatever reason */
	void *context;
	/*
	 * Optional. Once the options and the note are known, and before a new trace has buffers: it
	 * may refuse the trace, or give it a share of the disk to keep to.
	 */
	int (*admit)(void *context, const struct trace *trace, struct space_share **share,
		     struct error *error);
	/* For advice: has rubatod take a snapshot of the named trace. */
	int (*snapshot)(const char *name, struct error *error);
};

struct trace_setup {
	const struct trace_options *options; /* copied */
	const char *output; /* if the options name none */
	struct sink *sink; /* optional: it takes the whole trace, and `output` only names it */
	/*
	 * With a name the trace outlives this process and always writes a series, so give it an
	 * absolute path.
	 */
	const char *name;
	pid_t command; /* what --only-command means, or 0 */
	const struct gather_key *spans; /* optional: where its programs will send their spans */
	const char *note; /* optional; kept for trace_note() */
	struct folder_owner owner;
	bool continues; /* add to the series that is there, and create the folders above it */
	bool patient; /* with `name` and `continues`: start even if the disk has no room yet */
	bool early; /* with `name` and `continues`: only record; trace_attach() opens the output */
	struct trace_listener listener;
};

/* Returns once events are being recorded. It opens the output itself, and may block there. */
int trace_start(const struct trace_setup *setup, struct trace **trace, struct error *error);

/*
 * Takes over a named trace that an earlier process left. EBUSY while that still has it. One that
 * was caught stopping goes on to end.
 */
int trace_attach(const char *name, const struct trace_listener *listener, struct trace **trace,
		 struct error *error);

/*
 * Waits for the trace's threads, which is prompt once it has ended. A named trace that has not
 * stays in its recorder; so it does if the process simply exits, which is safe at any moment.
 */
void trace_free(struct trace *trace, bool wait_for_hooks);

const struct trace_options *trace_options(const struct trace *trace);
enum rubato_state trace_state(const struct trace *trace);
const char *trace_output(const struct trace *trace);
const char *trace_recorder_name(const struct trace *trace);
const char *trace_note(const struct trace *trace);
/* What its options ask for, on all CPUs and in both channels. */
u64 trace_memory(const struct trace *trace);
/* What its recorder needs beside that, and no snapshot copies. */
u64 trace_extra_memory(const struct trace *trace);

/* Doing either twice is harmless. */
int trace_set_state(struct trace *trace, enum rubato_state state, struct error *error);
/* The same for the trace's owner, whose choice no advice undoes. */
int trace_pause(struct trace *trace, struct error *error);
int trace_resume(struct trace *trace, struct error *error);

/* `path` gets the finished chunk's, or the snapshot's. CLOCK_NEVER sets no timeout. */
int trace_rotate(struct trace *trace, u64 timeout_ns, char path[PATH_MAX], struct error *error);
int trace_snapshot(struct trace *trace, u64 timeout_ns, char path[PATH_MAX], struct error *error);
/* Stores all so far, and the stacks of waits that last. `path` gets the open chunk's. */
int trace_flush(struct trace *trace, u64 timeout_ns, char path[PATH_MAX], struct error *error);

/* With `flush_ns`, makes the next flush come at once. It does not wait. */
void trace_hurry(struct trace *trace);

/* Fails unless it is a flight recorder. */
int trace_check_snapshot(const struct trace *trace, struct error *error);
/* In the caller's thread. The caller finishes and frees the sink. */
int trace_snapshot_to(struct trace *trace, enum snapshot_copy copy, struct sink *sink,
		      struct snapshot_counts *counts, struct error *error);
/* About how large the packets of a snapshot would be now. */
u64 trace_window_size(struct trace *trace);

/*
 * Stops recording at once, and waits until all is stored. With any result but ETIMEDOUT the trace
 * has ended; on one that has, this gives the same result again.
 */
int trace_stop(struct trace *trace, u64 timeout_ns, struct error *error);

/* For live readers, with ring_cut() and ring_copy(). The files are as for sink_put_all(). */
const struct ring_set *trace_rings(const struct trace *trace);
const struct sink_file *trace_files(const struct trace *trace);

/* events + lost + overwritten is all that happened while the trace was running. */
struct event_counts {
	u64 events; /* stored, or still in the buffer */
	u64 lost;
	u64 unstored; /* the part of `lost` that the output failed to take or keep */
	u64 overwritten;
	u64 buffered; /* bytes */
	u64 buffer; /* its size */
};

/* All that the kernel may have withheld for one cause. */
struct trace_doubt {
	struct stretch all;
	u64 lost;
};

/* What --survive-reset has stored of an earlier boot. */
struct trace_survivor {
	struct survivor_outcome outcome;
	char name[64]; /* in the trace's output */
};

/* NULL if there was nothing. */
const struct trace_survivor *trace_survivor(const struct trace *trace);

struct trace_status {
	enum rubato_state state;
	bool ended;
	u64 elapsed_ns;
	struct event_counts total;
	unsigned int fill_percent; /* of the fullest CPU */
	u64 history_ns; /* in a flight recorder, on the CPU that has least */
	u64 frequency_lost;
	struct trace_doubt incomplete[RUBATO_CAUSES];
	size_t incomplete_count;
	u64 withheld; /* the part of the lost events that is counted there */
	u64 programs_lost; /* the part that the programs' spans and counters make up */
	u64 disk_bytes;
	u64 chunks; /* or snapshots, finished by this trace */
	struct retention_toll removed;
	u64 triggers_fired;
	u64 triggers_held_off;
	u64 spans_evicted;
	unsigned int threads;
	struct error problem; /* why it is unhealthy; its code is 0 if it is not */
	struct error blind_spot; /* a CPU that it cannot trace; the same */
	struct error last_problem; /* even if that is over */
};

void trace_status(struct trace *trace, struct trace_status *status);
/* For the ring with this index in trace_rings(). */
void trace_ring_counts(struct trace *trace, size_t ring, struct event_counts *counts);

#endif
