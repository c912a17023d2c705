// SPDX-License-Identifier: MIT
#include "consumer/analysis/path/split.h"

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_tasks(const struct who *a, const struct who *b)
{
	return ORDER(a->serial, b->serial) ?: a->comm == b->comm ? 0 : strcmp(a->comm, b->comm);
}

static int compare_pieces(const void *left, const void *right)
{
	const struct part *a = ((const struct piece *)left)->part;
	const struct part *b = ((const struct piece *)right)->part;

	return compare_tasks(&a->task, &b->task) ?:
		       ORDER(a->cause, b->cause) ?:
						   ORDER(a->index, b->index);
}

static int compare_shares(const void *left, const void *right)
{
	const struct share *a = left, *b = right;

	return ORDER(b->ns, a->ns)			 ?:
		       compare_tasks(&a->task, &b->task) ?:
							   ORDER(a->cause, b->cause);
}

static bool make_room(struct split *split, struct model *model, u32 count)
{
	struct share *grown;

	split->count = 0;
	if (count <= split->capacity)
		return true;
	grown = reallocarray(split->shares, count, sizeof(*grown));
	if (!grown) {
		model_fail(model, -ENOMEM);
		return false;
	}
	split->shares = grown;
	split->capacity = count;
	return true;
}

static bool is_running(const struct part *part)
{
	return part->form == FORM_SAMPLE || part->cause == CAUSE_RUNNING;
}

/* For the pieces of one task. The samples take over its running, to the nanosecond. */
static void share_out(struct piece *first, const struct piece *end)
{
	u64 samples = 0, running = 0;

	for (const struct piece *piece = first; piece < end; piece++) {
		samples += piece->part->form == FORM_SAMPLE ? piece->ns : 0;
		running += is_running(piece->part) ? piece->ns : 0;
	}
	if (!samples)
		return;
	for (struct piece *piece = first; piece < end; piece++) {
		u64 own = piece->ns;

		if (piece->part->form == FORM_SAMPLE) {
			piece->ns = own == samples ? running : running / samples * own;
			running -= piece->ns;
			samples -= own;
		} else if (is_running(piece->part)) {
			piece->ns = 0;
		}
	}
}

/* Of the pieces from `first` on that have its cause. Returns the next. */
static const struct piece *add_share(struct split *split, const struct piece *first,
				     const struct piece *end)
{
	const struct part *part = first->part;
	struct share share = { part->task, 0, part->cause, part->of_kernel };
	const struct piece *piece, *largest = first;
	bool has_spots = false;

	for (piece = first; piece < end && piece->part->cause == part->cause; piece++) {
		share.ns += piece->ns;
		has_spots |= piece->part->spot != NULL;
		if (piece->ns > largest->ns)
			largest = piece;
	}
	share.part = largest->part;
	if (has_spots) {
		struct spot_poll poll = { 0 };

		for (; first < piece; first++)
			spot_poll_add(&poll, first->part->spot, first->ns);
		share.winner = spot_poll_winner(&poll);
	}
	if (share.ns)
		split->shares[split->count++] = share;
	return piece;
}

void split_make(struct split *split, struct parts *parts, struct pieces *pieces)
{
	struct piece *first, *end;

	pieces_add_up(parts, pieces, UINT32_MAX);
	if (!make_room(split, parts->model, pieces->count) || !pieces->count)
		return;
	if (pieces->count > 1)
		qsort(pieces->items, pieces->count, sizeof(*pieces->items), compare_pieces);
	for (first = end = pieces->items; first < pieces->items + pieces->count; first = end) {
		while (end < pieces->items + pieces->count &&
		       !compare_tasks(&first->part->task, &end->part->task))
			end++;
		share_out(first, end);
		for (const struct piece *piece = first; piece < end;)
			piece = add_share(split, piece, end);
	}
	if (split->count > 1)
		qsort(split->shares, split->count, sizeof(*split->shares), compare_shares);
}

void split_copy(struct split *to, const struct split *from, struct model *model)
{
	if (!make_room(to, model, from->count))
		return;
	for (; to->count < from->count; to->count++) {
		to->shares[to->count] = from->shares[to->count];
		to->shares[to->count].part = NULL;
	}
}
