// SPDX-License-Identifier: MIT
/* The table `losses`: where events are missing, and how many. */
#include "consumer/analysis/sql/tables/backlog.h"

static const struct sql_column columns[] = {
	{ "time", SQL_INTEGER },  { "cpu", SQL_INTEGER },   { "kind", SQL_TEXT },
	{ "count", SQL_INTEGER }, { "since", SQL_INTEGER },
};

static void put_loss(struct backlog_scan *backlog, const struct rubato_item *loss)
{
	const struct sql_cell cells[ARRAY_SIZE(columns)] = {
		sql_integer((s64)loss->stamp.time),
		sql_id(loss->cpu),
		sql_string(loss->kind == RUBATO_ITEM_LOST ? "lost" : "overwritten"),
		sql_integer((s64)loss->lost),
		sql_integer_if(loss->since, (s64)loss->since),
	};

	backlog_put(backlog, cells);
}

/* No event is wanted, but an interruption has to get through. */
static bool accepts(void *scan, const struct rubato_item *event)
{
	return sql_scan_is_interrupted(scan);
}

/* A damaged packet's events are lost too, which only reading it shows. */
static int start(struct sql_scan *scan)
{
	const struct rubato_selection *asked = scan->input->request.selection;
	const struct rubato_selection selection = { .cpus = asked->cpus,
						    .since = asked->since,
						    .until = asked->until,
						    .has_until = asked->has_until,
						    .accepts = accepts,
						    .context = scan };
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	const struct rubato_item *item;
	int ret = rubato_reader_new(scan->input->request.trace, &selection, &reader);

	if (ret)
		return ret;
	while ((ret = rubato_reader_next(reader, &item)) > 0) {
		if (item->kind == RUBATO_ITEM_EVENT)
			return -EINTR;
		if (item->kind == RUBATO_ITEM_DAMAGE)
			sql_input_damage(scan->input, item->message);
		else if (item->lost)
			put_loss((struct backlog_scan *)scan, item);
	}
	return ret;
}

BACKLOG_TABLE(losses, columns, start, .is_small = true);
