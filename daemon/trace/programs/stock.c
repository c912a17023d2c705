// SPDX-License-Identifier: MIT
#include "daemon/trace/programs/stock.h"

#include <sys/param.h>

#include "consumer/base/cleanup.h"

#define WAITING_MAX (64U << 20)
#define HISTORY_PIECES 16

void stock_init(struct stock *stock, const struct schema_description *trace, size_t history)
{
	*stock = (struct stock){ .history = history };
	piece_maker_init(&stock->maker, trace);
	TAILQ_INIT(&stock->pieces);
}

void stock_remove(struct stock *stock, struct stocked *piece)
{
	TAILQ_REMOVE(&stock->pieces, piece, link);
	stock->size -= piece->piece.size;
	free(piece->piece.data);
	free(piece);
}

/* Down to that size. Their events move to the other count. */
static void drop_oldest(struct stock *stock, size_t size, u64 *count)
{
	while (stock->size > size) {
		struct stocked *oldest = TAILQ_FIRST(&stock->pieces);

		stock->counts.events -= oldest->events;
		*count += oldest->events;
		stock_remove(stock, oldest);
	}
}

void stock_give_up(struct stock *stock)
{
	drop_oldest(stock, 0, &stock->counts.lost);
}

void stock_release(struct stock *stock)
{
	stock_give_up(stock);
	piece_maker_release(&stock->maker);
}

void stock_finish_piece(struct stock *stock)
{
	u64 events = stock->open_events;
	struct stocked *stocked;
	struct piece piece;

	if (!piece_finish(&stock->maker, &piece))
		return;
	stock->open_events = 0;
	stocked = piece.data ? malloc(sizeof(*stocked)) : NULL;
	/* Readers see from the next piece's name what is missing. */
	if (!stocked) {
		free(piece.data);
		stock->counts.events -= events;
		stock->counts.lost += events;
		return;
	}
	*stocked = (struct stocked){ .piece = piece, .events = events };
	TAILQ_INSERT_TAIL(&stock->pieces, stocked, link);
	stock->size += piece.size;
	if (stock->history)
		drop_oldest(stock, stock->history, &stock->counts.overwritten);
}

void stock_add(struct stock *stock, const struct piece_thread *thread, const struct log_mark *mark)
{
	size_t limit = stock->history ? MIN(PIECE_SIZE, stock->history / HISTORY_PIECES) :
					PIECE_SIZE;

	if (mark->kind == RUBATO_LOG_LOST) {
		stock->counts.lost += mark->value;
	} else {
		stock->counts.events++;
		stock->open_events++;
	}
	piece_add(&stock->maker, thread, mark);
	if (stock->maker.bytes.length >= limit || stock->maker.bytes.failure)
		stock_finish_piece(stock);
}

bool stock_is_full(const struct stock *stock)
{
	return !stock->history && stock->size >= WAITING_MAX;
}
