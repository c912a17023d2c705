// SPDX-License-Identifier: MIT
#include "consumer/analysis/sql/batch.h"

#define BATCH_ROWS 4096 /* and the rest of a packet */

struct batch {
	struct sql_taker taker;
	struct sql_scan *scan;
	int *columns; /* that are used */
	int column_count;
	struct outbuf packed;
	const char *at;
	u64 rows;
	bool has_ended;
	struct sql_cell cells[];
};

static int add_row(struct sql_taker *taker, struct sql_scan *scan)
{
	struct batch *batch = (struct batch *)taker;
	int ret = 0;

	for (int i = 0; !ret && i < batch->column_count; i++)
		ret = sql_scan_pack(scan, batch->columns[i], &batch->packed);
	taker->is_full = ++batch->rows >= BATCH_ROWS;
	return ret;
}

struct batch *batch_new(struct sql_scan *scan)
{
	int count = scan->table->column_count;
	CLEANUP(free) int *columns = calloc(count, sizeof(*columns));
	struct batch *batch;

	batch = columns ? calloc(1, sizeof(*batch) + count * sizeof(*batch->cells)) : NULL;
	if (!batch)
		return NULL;
	*batch = (struct batch){ { add_row }, scan, TAKE(columns), .packed.fd = -1 };
	for (int column = 0; column < count; column++)
		if (sql_scan_uses(scan, column))
			batch->columns[batch->column_count++] = column;
	scan->taker = &batch->taker;
	return batch;
}

void batch_free(struct batch *batch)
{
	if (!batch)
		return;
	outbuf_release(&batch->packed);
	free(batch->columns);
	free(batch);
}

const struct sql_cell *batch_row(const struct batch *batch)
{
	return batch->cells;
}

static int refill(struct batch *batch)
{
	int ret;

	batch->packed.length = 0;
	batch->taker.is_full = false;
	ret = sql_scan_next(batch->scan);
	batch->has_ended = !ret;
	if (ret > 0)
		ret = add_row(&batch->taker, batch->scan);
	batch->at = batch->packed.data;
	return ret;
}

int batch_next(struct batch *batch)
{
	if (unlikely(!batch->rows)) {
		int ret = batch->has_ended ? 0 : refill(batch);

		if (ret || !batch->rows)
			return ret;
	}
	batch->rows--;
	for (int i = 0; i < batch->column_count; i++)
		batch->at = sql_unpack(batch->at, &batch->cells[batch->columns[i]]);
	return 1;
}
