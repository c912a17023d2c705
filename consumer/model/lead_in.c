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
	CLEANUP(map) struct map texts = { 0 };
	CLEANUP(model_free) struct model *model = NULL;
	struct search search = { .since = selection->since };
	int ret;

	if (model_new(trace, NULL, &texts, &model))
		return -ENOMEM;
	search.model = model;
	model_listen(model, mark, on_mark, &search);
	ret = model_run_marks(model, selection, &search.found);
	if (ret)
		return ret;
	return search.found;
}
