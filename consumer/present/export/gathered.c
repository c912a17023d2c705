// SPDX-License-Identifier: MIT
#include "consumer/present/export/gathered.h"

#include "consumer/read/item/log_mark.h"
#include "consumer/read/item/log_source.h"

/* Marks come in the order of time, and a block holds one thread's. So they wait to be sorted. */
#define BATCH 16384

struct waiting {
	struct piece_thread thread;
	struct log_mark mark;
	u32 number;
	u32 name_at; /* in `names` */
};

struct rewrite {
	struct sink *sink;
	struct selector selector;
	struct lane *lane;
	struct piece_maker maker;
	struct outbuf names;
	u32 count;
	struct waiting batch[BATCH];
};

static void rewrite_free(struct rewrite *rewrite)
{
	if (!rewrite)
		return;
	if (rewrite->lane)
		rewrite->lane->ops->free(rewrite->lane);
	selector_release(&rewrite->selector);
	piece_maker_release(&rewrite->maker);
	outbuf_release(&rewrite->names);
	free(rewrite);
}

DEFINE_CLEANUP(struct rewrite *, rewrite_free)

static int put_piece(struct rewrite *rewrite, struct error *error)
{
	char path[PIECE_PATH_SIZE];
	struct piece piece;
	int ret;

	if (!piece_finish(&rewrite->maker, &piece))
		return 0;
	if (!piece.data)
		return error_no_memory(error);
	piece_name_format(&piece.name, path);
	ret = rewrite->sink->ops->put(rewrite->sink,
				      &(struct sink_file){ path, piece.data, piece.size }, error);
	free(piece.data);
	return ret;
}

static int by_thread(const void *left, const void *right)
{
	const struct waiting *a = left, *b = right;

	if (a->thread.tid != b->thread.tid)
		return a->thread.tid < b->thread.tid ? -1 : 1;
	return (a->number > b->number) - (a->number < b->number);
}

static int put_batch(struct rewrite *rewrite, struct error *error)
{
	int ret = rewrite->names.failure ? error_no_memory(error) : 0;

	qsort(rewrite->batch, rewrite->count, sizeof(*rewrite->batch), by_thread);
	for (u32 i = 0; !ret && i < rewrite->count; i++) {
		struct waiting *waiting = &rewrite->batch[i];

		waiting->mark.name = rewrite->names.data + waiting->name_at;
		piece_add(&rewrite->maker, &waiting->thread, &waiting->mark);
		if (rewrite->maker.bytes.length >= PIECE_SIZE)
			ret = put_piece(rewrite, error);
	}
	rewrite->count = 0;
	rewrite->names.length = 0;
	return ret;
}

static bool is_selected(struct selector *selector, const struct rubato_item *item)
{
	const struct rubato_selection *selection = selector->selection;

	if (item->stamp.time < selection->since ||
	    (selection->has_until && item->stamp.time > selection->until))
		return false;
	if (item->kind == RUBATO_ITEM_EVENT)
		return selector_takes(selector, item);
	return item->kind == RUBATO_ITEM_LOST && selector_takes_cpu(selector, item->cpu);
}

static int take(struct rewrite *rewrite, const struct rubato_item *item, struct error *error)
{
	struct waiting *waiting = &rewrite->batch[rewrite->count];

	/* They come first, and the first piece's name tells of them. */
	if (item->kind == RUBATO_ITEM_OVERWRITTEN)
		rewrite->maker.name.first = rewrite->maker.name.end = item->lost;
	if (!is_selected(&rewrite->selector, item))
		return 0;
	*waiting = (struct waiting){ { item->task->pid, item->task->tid },
				     log_mark_of(item),
				     rewrite->count++,
				     rewrite->names.length };
	memcpy(waiting->thread.comm, item->task->comm, sizeof(waiting->thread.comm));
	outbuf_append(&rewrite->names, waiting->mark.name, waiting->mark.length);
	return rewrite->count == BATCH ? put_batch(rewrite, error) : 0;
}

int export_gathered(const struct export_job *job, struct sink *sink, struct error *error)
{
	const struct recording *recording = job->trace->recordings[0];
	CLEANUP(rewrite_free) struct rewrite *rewrite = NULL;
	struct lane *lane;
	int ret;

	if (!recording->gathered)
		return 0;
	rewrite = calloc(1, sizeof(*rewrite));
	if (!rewrite)
		return error_no_memory(error);
	rewrite->sink = sink;
	rewrite->names.fd = -1;
	piece_maker_init(&rewrite->maker, schema_description(recording->schema));
	lane = rewrite->lane = log_lane_new(recording->gathered);
	if (!lane || selector_init(&rewrite->selector, job->selection, job->trace))
		return error_no_memory(error);
	lane->ops->seek(lane, 0);
	while ((ret = lane->ops->next(lane)) > 0)
		if (take(rewrite, &lane->item, error))
			return error_code(error);
	if (ret)
		return error_no_memory(error);
	if (put_batch(rewrite, error))
		return error_code(error);
	return put_piece(rewrite, error);
}
