/* SPDX-License-Identifier: MIT */
/*
 * An open trace: its sources, and an index of their packets. The chunks and snapshots that share a
 * uuid are one recording, and all the packets that one ring gave it are one stream.
 */
#ifndef RUBATO_TRACE_TRACE_H
#define RUBATO_TRACE_TRACE_H

#include "consumer/base/cleanup.h"
#include "consumer/base/cpu_list.h"
#include "consumer/format/schema/schema.h"
#include "consumer/format/source.h"
#include "consumer/query/span/shapes.h"
#include "consumer/read/rubato/rubato.h"

/* What the decoder needs to know of a class. */
struct record_type {
	const struct schema_class *class; /* NULL if no class has this id */
	u32 size; /* of the payload, or the least if it varies */
	u32 index; /* below the trace's type_count: for tables of one's own */
	u8 channels; /* a bit for each channel that may hold it */
	bool varies;
	bool sets_context;
	bool names_tasks; /* other than its context */
	u8 link_count;
	const struct span_link *links; /* what it does to spans */
	const struct recording *recording;
};

/* Only the fields that order and count; the header has the rest. */
struct packet_entry {
	u64 offset;
	u64 sequence;
	u64 time; /* of the begin anchor; never decreases in a stream */
	u64 counter;
	u64 end_time;
	u64 written; /* once indexed: the events overwritten just before it */
	u64 lost; /* once indexed: the events lost just before it */
	u32 size;
	u32 events;
	u32 source;
	u32 source_stream : 24;
	u32 flags : 8;
};

struct trace_counts {
	u64 events;
	u64 lost;
	u64 overwritten;
	u64 earlier; /* that happened before the first chunk that is here */
	u64 packets;
	u64 bytes;
};

struct trace_stream {
	const struct recording *recording;
	u32 channel;
	u32 cpu;
	struct packet_entry *packets; /* in order, each once, the empty ones too */
	size_t count;
	size_t capacity;
	struct trace_counts counts;
};

struct recording {
	struct schema *schema; /* schemas only grow, so the largest serves every chunk */
	struct record_type *types; /* by id */
	u32 id_limit;
	struct symbols *symbols; /* of all its chunks; NULL if none has any */
	struct span_shapes spans;
	struct record_type *span_types; /* by shape */
	struct trace_stream **streams; /* by STREAM_CHANNELS * cpu + channel, with gaps */
	size_t stream_slots;
	struct source *gathered; /* the log of its programs' spans, or NULL */
};

/* Makes its types from its schema, all but their `index`. */
int recording_list_types(struct recording *recording);

/* Adds the contents of a SYMBOLS_PATH file, as symbols_parse() does, while nobody reads. */
int recording_add_symbols(struct recording *recording, const char *text, size_t size);

#define TRACE_DAMAGE_MAX 100 /* places that are named; the rest are counted */

struct rubato_trace {
	struct source **sources;
	size_t source_count;
	struct recording **recordings;
	size_t recording_count;
	size_t log_count; /* the last so many recordings are logs, which have no streams */
	struct trace_counts log_counts;
	struct trace_stream **streams; /* by CPU */
	size_t stream_count;
	const struct record_type **types; /* of the recordings and their spans, by index */
	u32 type_count;
	struct cgroups *cgroups;
	u64 start; /* of what was opened */
	u64 end;
	u64 skipped_before; /* the chunks before this time were not opened; or 0 */
	bool is_outline; /* only schemas and indexes are read */
	char *damage[TRACE_DAMAGE_MAX + 1];
	size_t damage_count;
	u64 damage_total;
	bool is_series; /* a folder of chunks was named, so its last is taken for the end */
	bool source_grows; /* while opening: this one is still recorded, so it has no end yet */
	char *schema_text; /* while opening: the last one parsed, which most chunks repeat */
	size_t schema_size;
	struct recording *schema_owner;
	struct cpu_list schema_cpus; /* as it lists them: an earlier chunk may have fewer */
};

DEFINE_CLEANUP(struct rubato_trace *, rubato_trace_close)

/* With no paths, it opens the newest trace in the current folder. */
int trace_open(const char *const *paths, size_t count, struct rubato_trace **trace,
	       struct error *error);

/* The steps of that, from a zeroed trace. The trace owns the source, also on failure. */
int trace_add_source(struct rubato_trace *trace, struct source *source, struct error *error);
int trace_finish(struct rubato_trace *trace, struct error *error);
/* Of trace_finish(), only the indexes, the start and the end. False if it has no packets. */
bool trace_finish_index(struct rubato_trace *trace);
/* Makes the index of a trace with one source anew. Its streams may have changed, or be more. */
int trace_rescan(struct rubato_trace *trace);
void trace_note_damage(struct rubato_trace *trace, const char *format, ...) PRINTF_LIKE(2);

/* Of the channels that have events, for one CPU or, with -1, for all. */
struct trace_counts trace_counts(const struct rubato_trace *trace, int cpu);

/* Adds the packets of one of a source's streams. Returns whether a closing packet ends it. */
int index_scan(struct rubato_trace *trace, struct trace_stream *stream, u32 source,
	       u32 source_stream);
/* Orders the packets, drops second copies and works out the losses. */
void index_finish(struct trace_stream *stream);
/* The last packet that begins before that moment, or else the first. */
size_t index_find_time(const struct trace_stream *stream, u64 time);
size_t index_find_counter(const struct trace_stream *stream, u64 counter);

/* Why this is no header of that stream, or NULL. */
const char *packet_header_fault(const struct rubato_packet_header *header,
				const struct trace_stream *stream);

/* Its header or all of it, checked and unsealed. EBADMSG: a checksum is wrong. */
int trace_read_packet(const struct rubato_trace *trace, const struct packet_entry *packet,
		      void *buffer, size_t size);
/* The same check of its records, in little memory. */
int trace_check_packet(const struct rubato_trace *trace, const struct packet_entry *packet,
		       const struct rubato_packet_header *header);

#define PACKET_WRONG_SUM "a packet's records have a wrong checksum"

/* Whether its recorder, or a rotation, ended it, and not a receiver that heard no more. */
static inline bool packet_ends_stream(const struct packet_entry *packet)
{
	return packet->flags & RUBATO_PACKET_CLOSING && !(packet->flags & RUBATO_PACKET_PARTIAL);
}

static inline bool packet_is_empty(const struct packet_entry *packet)
{
	return packet->size == sizeof(struct rubato_packet_header);
}

#endif
