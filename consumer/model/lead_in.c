// SPDX-License-Identifier: MIT
#include "consumer/model/lead_in.h"

#include "consumer/model/model.h"

struct search {
	struct model *model;
	u64 since;
	bool found;
};

static void on_mark(void *self, const struct mark *mark)
{
	struct search *search = self;
	const struct event *end = search->model->event;

	if (!end || end->item->stamp.time < search->since)
		return;
	if (mark->when.extent == EXTENT_HEADLESS || mark->actor != end->actor)
		search->found = true;
}

int lead_in_lacks_marks(const struct rubato_trace *trace, const struct rubato_selection *selection)
{
	static char glob[] = "rubato:mark", *globs[] = { glob };
	const struct rubato_selection marks = { .events = { globs, 1 },
						.until = selection->until,
						.has_until = selection->has_until };
	CLEANUP(map) struct map texts = { 0 };
	CLEANUP(model_free) struct model *model = NULL;
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	struct search search = { .since = selection->since };
	const struct rubato_item *item;
	int ret;

	if (model_new(trace, NULL, &texts, &model) || reader_new(trace, &marks, NULL, &reader))
		return -ENOMEM;
	search.model = model;
	model_listen(model, mark, on_mark, &search);
	ret = model_start(model);
	while (!ret && !search.found && (ret = rubato_reader_next(reader, &item)) > 0)
		ret = model_feed(model, item);
	if (ret)
		return ret;
	return search.found;
}
