/* SPDX-License-Identifier: MIT */
/* A source in memory, for a trace that is still arriving: its side files and its newest packets. */
#ifndef RUBATO_TRACE_SHELVES_H
#define RUBATO_TRACE_SHELVES_H

#include "consumer/format/sink.h"
#include "consumer/read/trace/trace.h"

struct shelves;

struct shelves *shelves_new(const char *name);
/* They are freed once the traces that were opened on them are closed too. */
void shelves_release(struct shelves *shelves);

/* Adds or replaces a side file. */
int shelves_put_file(struct shelves *shelves, const char *path, const void *data, size_t size);

/*
 * Adds a packet in place of any shorter copy of it, and tells where its records go.
 * EBADMSG: no packet has that header.
 */
int shelves_put_packet(struct shelves *shelves, const struct rubato_packet_header *header,
		       void **records);
/* Unless its ring has packets, adds an opening packet with the counts and the end of this one. */
int shelves_begin_ring(struct shelves *shelves, const struct rubato_packet_header *header);
/* Each ring keeps its last packet, and the counts of those that are dropped. */
void shelves_drop_before(struct shelves *shelves, u64 time);

/* After further changes to the packets, the trace needs trace_rescan(). */
int shelves_open(struct shelves *shelves, struct rubato_trace **trace, struct error *error);
/* As one source among others. */
int shelves_add_to(struct shelves *shelves, struct rubato_trace *trace, struct error *error);

/* Of a trace that shelves_open() has made. */
struct shelves *shelves_of(const struct rubato_trace *trace);
/* Of all their packets. */
size_t shelves_size(const struct shelves *shelves);
/* As sink_put_all() takes them. They point into the shelves; free only the array. */
struct sink_file *shelves_files(const struct shelves *shelves);
/* Appends each ring's packets, and closes its stream. */
int shelves_write(const struct shelves *shelves, struct sink *sink, struct error *error);

#endif
