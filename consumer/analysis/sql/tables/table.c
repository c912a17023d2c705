// SPDX-License-Identifier: MIT
#include "consumer/analysis/sql/tables/table.h"

#include <strings.h>

struct sql_bounds sql_no_bounds(void)
{
	struct sql_bounds bounds = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(bounds.of); i++) {
		bounds.of[i].low = INT64_MIN;
		bounds.of[i].high = INT64_MAX;
	}
	return bounds;
}

bool sql_bounds_test_context(const struct sql_bounds *bounds)
{
	for (int i = COLUMN_CPU; i < COLUMN_COMM; i++)
		if (bounds->of[i].low > INT64_MIN || bounds->of[i].high < INT64_MAX)
			return true;
	return bounds->has_comm;
}

int sql_table_describe(struct sql_table *table, const struct rubato_trace *trace)
{
	return table->columns ? 0 : table->source->describe(table, trace);
}

int sql_table_find_column(const struct sql_table *table, const char *name)
{
	for (int i = 0; i < table->column_count; i++)
		if (!strcasecmp(table->columns[i].name, name))
			return i;
	return -ENOENT;
}

int sql_scan_new(struct sql_input *input, const struct sql_table *table,
		 const struct sql_bounds *bounds, const bool *used, struct sql_scan **made)
{
	CLEANUP(sql_scan_free) struct sql_scan *scan = calloc(1, table->source->scan_size);
	int ret;

	if (!scan)
		return -ENOMEM;
	*scan = (struct sql_scan){ input, table, *bounds, used, .space.fd = -1 };
	ret = table->source->start(scan);
	if (!ret)
		*made = TAKE(scan);
	return ret;
}

void sql_scan_free(struct sql_scan *scan)
{
	if (!scan)
		return;
	scan->table->source->release(scan);
	outbuf_release(&scan->space);
	free(scan);
}
