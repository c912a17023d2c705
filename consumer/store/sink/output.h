/* SPDX-License-Identifier: MIT */
/*
 * What -o names. It hands out sinks: one, or one for each chunk or snapshot of a series, where it
 * also times rotation and applies retention. One thread uses it at a time, and any call may block.
 */
#ifndef RUBATO_SINK_OUTPUT_H
#define RUBATO_SINK_OUTPUT_H

#include "consumer/base/cleanup.h"
#include "consumer/store/link/listener.h"
#include "consumer/store/sink/hook.h"
#include "consumer/store/sink/retention.h"
#include "consumer/store/sink/space.h"

struct output_config {
	const char *path;
	struct folder_owner owner;
	bool series;
	bool force; /* remove an earlier trace */
	bool continues; /* add to an earlier series, and create the folders above it */
	struct retention keep;
	struct space_rules space;
	u64 chunk_size; /* when to rotate, or 0 */
	u64 chunk_ns; /* the same */
	u64 side_size; /* of a chunk's side files, for retention to leave room for */
	struct hook *hook; /* optional; it must outlive the output */
	bool flat; /* a flat file, or a series of them, whatever the path is called */
	bool compress;
	struct sink *sink; /* optional: the caller's own, and the path only names it */

	/* For a link, as in link_config. The last two also tell of failures of retention. */
	bool prompt;
	struct link_listener listener;
	notice_fn *notice;
	const char *name;
};

struct output;

/* "-", "exec:COMMAND" or "pci:ADDRESS". A series is sent there as one part after another. */
bool output_is_stream(const char *path);
/* By its suffix. A series of that name is a folder of flat files. */
bool output_names_file(const char *path);

/* Finds what is wrong with a configuration in itself. output_new() does so too. */
int output_check(const struct output_config *config, struct error *error);

/* Touches no file yet. */
int output_new(const struct output_config *config, struct output **output, struct error *error);
void output_free(struct output *output);
DEFINE_CLEANUP(struct output *, output_free)

/* Makes the place ready and keeps other recorders out of it. EEXIST: something is in the way. */
int output_claim(struct output *output, struct error *error);

/* Whether side files and so many bytes of packets would fit, as for space_check(). */
int output_check_room(struct output *output, enum space_use use, const struct sink_file *files,
		      u64 bytes, struct error *error);

/* `files` are its side files, as for sink_put_all(). It fails if there is no room for them. */
int output_begin(struct output *output, enum series_kind kind, const struct sink_file *files,
		 struct sink **sink, struct error *error);

/* Of a series. It keeps other recorders out, as output_claim() does, but changes nothing. */
int output_list(struct output *output, struct series_list *list, struct error *error);

/* After a restart, in place of output_claim(): a chunk that was open. ESTALE if it is gone. */
int output_resume(struct output *output, u64 chunk, const struct sink_file *files,
		  struct sink **sink, struct error *error);

/* Then this finishes whatever else a crash left open, and runs the hooks that are due. */
int output_recover(struct output *output, struct error *error);

/* The lowest-numbered sink that is not finished, or NULL. */
struct sink *output_oldest(const struct output *output);

/* Puts the sink's data on the disk and queues the hook. Frees the sink, even if it fails. */
int output_finish(struct output *output, struct sink *sink, struct error *error);

/* Removes what was written of a single trace that is not finished. */
void output_discard(struct output *output);

/* Chunks end a whole number of periods after this time. Without it, the first chunk sets the beat. */
void output_set_beat(struct output *output, u64 since_ns);
/* Whether the newest chunk has reached its size or its time. */
bool output_wants_rotation(const struct output *output, const struct sink *chunk);
/* Applies retention if a chunk has been finished or has come of age. */
void output_tend(struct output *output);
/* When the clock next calls for either of those, or CLOCK_NEVER. Times are CLOCK_BOOTTIME. */
u64 output_due_at(const struct output *output);

/* Applies retention now, to make room. */
void output_tidy(struct output *output);

/* From now on retention leaves no room for another chunk. */
void output_conclude(struct output *output);

/* From any thread: the size of the finished chunks, as last seen, and what retention has removed. */
u64 output_bytes(const struct output *output);
struct retention_toll output_toll(struct output *output);
/* For what an earlier process removed. */
void output_add_toll(struct output *output, const struct retention_toll *toll);

#endif
