/* SPDX-License-Identifier: MIT */
/* The gathered marks that wait in memory for a sink. Its user keeps it to one thread at a time. */
#ifndef RUBATO_PROGRAMS_STOCK_H
#define RUBATO_PROGRAMS_STOCK_H

#include <sys/queue.h>

#include "consumer/format/log/pieces.h"

/* events + lost + overwritten is all that the programs wrote and --where took. */
struct program_counts {
	u64 events;
	u64 lost;
	u64 overwritten;
};

struct stocked {
	TAILQ_ENTRY(stocked) link;
	struct piece piece;
	u64 events;
};

struct stock {
	struct piece_maker maker;
	u64 open_events; /* in the maker */
	TAILQ_HEAD(, stocked) pieces; /* the oldest first */
	size_t size; /* of those */
	size_t history; /* a flight recorder keeps so many bytes; else 0 */
	struct program_counts counts;
};

void stock_init(struct stock *stock, const struct schema_description *trace, size_t history);
void stock_release(struct stock *stock);

void stock_add(struct stock *stock, const struct piece_thread *thread, const struct log_mark *mark);
/* Makes a piece of what has been added since the last. */
void stock_finish_piece(struct stock *stock);
void stock_remove(struct stock *stock, struct stocked *piece);
/* No sink will take the pieces that are left. */
void stock_give_up(struct stock *stock);

/* The output is far behind, and the rest is better left in the rings. */
bool stock_is_full(const struct stock *stock);

#endif
