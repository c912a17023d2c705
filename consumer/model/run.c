// SPDX-License-Identifier: MIT
/* Feeds a model a stored trace. */
#include "consumer/model/ahead.h"
#include "consumer/model/mark_steps.h"

#define PROGRESS_ITEMS (1 << 19)

int model_prepare_run(struct model *model, struct rubato_selection *everything,
		      struct rubato_reader **reader)
{
	static char events[] = "*", frequency[] = "frequency:*", *globs[] = { events, frequency };
	const struct rubato_selection *selection = model->selector.selection;
	int ret = model_start(model);

	if (ret)
		return ret;
	system_read(model);
	*everything = (struct rubato_selection){ .events = { globs, ARRAY_SIZE(globs) },
						 .until = selection->until,
						 .has_until = selection->has_until };
	return reader_new(model->trace, everything, NULL, reader);
}

int model_run(struct model *model, struct progress_report progress)
{
	struct rubato_selection everything;
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	CLEANUP(ahead_free) struct ahead *ahead = NULL;
	u64 done = 0, all = trace_counts(model->trace, -1).events;
	const struct rubato_item *item;
	int ret = model_prepare_run(model, &everything, &reader);

	if (!ret)
		ret = ahead_new(reader, &ahead);
	while (!ret && (ret = ahead_next(ahead, &item)) > 0) {
		ret = model_feed(model, item);
		if (unlikely(!(++done % PROGRESS_ITEMS)) && progress.tell)
			progress.tell(progress.context, MIN(done, all), all);
	}
	if (ret)
		return ret;
	return model_finish(model);
}

int model_run_marks(struct model *model, const struct rubato_selection *window, const bool *enough)
{
	static char mark[] = MARK_EVENT, marker[] = MARKER_EVENT, shown[] = DISPLAY_DELIVERY;
	static char *globs[] = { shown, mark, marker };
	const struct rubato_selection marks = { .events = { globs, ARRAY_SIZE(globs) },
						.until = window->until,
						.has_until = window->has_until };
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	const struct rubato_item *item;
	int ret;

	model->parts |= PART_MARKS;
	ret = model_start(model);
	if (!ret)
		ret = reader_new(model->trace, &marks, NULL, &reader);
	while (!ret && !(enough && *enough) && (ret = rubato_reader_next(reader, &item)) > 0)
		ret = model_feed(model, item);
	return ret;
}
