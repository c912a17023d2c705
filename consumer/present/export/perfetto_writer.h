/* SPDX-License-Identifier: MIT */
/*
 * The packets of a Perfetto trace. Kernel events go in a bundle for each CPU; slices, instants and
 * counters go on tracks. Perfetto sorts them all by time, so they may be written in any order.
 */
#ifndef RUBATO_EXPORT_PERFETTO_WRITER_H
#define RUBATO_EXPORT_PERFETTO_WRITER_H

#include "consumer/model/counters.h"
#include "consumer/present/export/file.h"
#include "consumer/present/export/proto.h"

/* Starts zeroed, under CLEANUP(perfetto_writer). A failure sticks in file.output. */
struct perfetto_writer {
	struct export_file file;
	struct outbuf packet;
	struct outbuf *bundles; /* by CPU */
	size_t bundle_count;
	size_t open[3]; /* the messages that have been begun */
};

int perfetto_open(struct perfetto_writer *writer, const struct export_job *job,
		  struct error *error);
int perfetto_finish(struct perfetto_writer *writer, struct error *error);
void cleanup_perfetto_writer(struct perfetto_writer *writer);

/* `kind` is the event's field in FtraceEvent. Its own fields go in the result, between the two. */
struct outbuf *perfetto_kernel_begin(struct perfetto_writer *writer, u32 cpu, u64 time, s32 tid,
				     u32 kind);
void perfetto_kernel_end(struct perfetto_writer *writer, u32 cpu);
void perfetto_kernel_loss(struct perfetto_writer *writer, u32 cpu);

/* Names a thread and its track, and with `and_process` its process too. */
void perfetto_name_task(struct perfetto_writer *writer, u64 time, const struct task *task,
			bool and_process);

/* Tracks that are not a thread's have uuids below 2^32. */
static inline u64 perfetto_thread_track(const struct task *task)
{
	return (u64)task->pid << 32 | (u32)task->tid;
}

void perfetto_name_track(struct perfetto_writer *writer, u64 track, const char *name);
void perfetto_name_counter(struct perfetto_writer *writer, u64 track,
			   const struct counter_track *counter);
void perfetto_name_child_track(struct perfetto_writer *writer, u64 track, u64 parent,
			       const char *name);

/* The fields of InternedData, which later packets refer to by id. */
void perfetto_define(struct perfetto_writer *writer, const struct outbuf *definitions);
/* The fields of PerfSample go in the result, between the two. */
struct outbuf *perfetto_sample_begin(struct perfetto_writer *writer, u64 time);
void perfetto_sample_end(struct perfetto_writer *writer);

enum perfetto_type {
	PERFETTO_BEGIN = 1,
	PERFETTO_END,
	PERFETTO_INSTANT,
	PERFETTO_COUNTER
};

/* The fields of TrackEvent that go in the result, between the two. */
enum {
	PERFETTO_ANNOTATION = 4,
	PERFETTO_NAME = 23,
	PERFETTO_VALUE = 30,
	PERFETTO_REAL_VALUE = 44
};

struct outbuf *perfetto_track_begin(struct perfetto_writer *writer, u64 track, u64 time,
				    enum perfetto_type type);
void perfetto_track_end(struct perfetto_writer *writer);

#endif
