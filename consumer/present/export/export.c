// SPDX-License-Identifier: MIT
#include "consumer/present/export/export.h"

#define NAME(name) #name,
const char *const export_format_names[] = { EXPORT_FORMATS(NAME) NULL };

#define WRITER(name) export_##name,
static int (*const writers[])(struct export_job *, struct error *) = { EXPORT_FORMATS(WRITER) };

int export_run(struct export_job *job, int format, struct error *error)
{
	return writers[format](job, error);
}

void export_count(struct export_job *job, const struct rubato_item *item)
{
	if (item->kind == RUBATO_ITEM_EVENT) {
		job->events++;
	} else if (item->kind == RUBATO_ITEM_LOST) {
		job->lost += item->lost;
	} else if (item->kind == RUBATO_ITEM_DAMAGE) {
		job->damaged++;
		job->on_damage(job, item->message);
	}
}

int export_next(struct export_job *job, struct rubato_reader *reader,
		const struct rubato_item **item, struct error *error)
{
	int ret;

	while ((ret = rubato_reader_next(reader, item)) > 0) {
		export_count(job, *item);
		if ((*item)->kind != RUBATO_ITEM_DAMAGE)
			return 1;
	}
	return ret ? error_errno(error, ret, "cannot read the trace") : 0;
}
