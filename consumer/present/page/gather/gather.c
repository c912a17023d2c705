// SPDX-License-Identifier: MIT
#include "consumer/present/page/gather/gather.h"

#include "consumer/present/page/gather/parts.h"

struct pass {
	struct gathering gathering;
	const struct report_request *request;
};

static void on_progress(void *context, u64 done, u64 all)
{
	struct pass *pass = context;
	struct timeline *timeline = pass->gathering.timeline;

	timeline->reached = MIN(MAX(timeline->model->now, timeline->start), timeline->end);
	model_fail(timeline->model, timeline_failure(timeline));
	if (pass->request->on_progress)
		pass->request->on_progress(pass->request->context, done, all);
}

static int run(struct pass *pass)
{
	struct gathering *gathering = &pass->gathering;
	struct model *model = gathering->model;
	int ret;

	gathering->place = model_reserve(model, sizeof(struct follower),
					 sizeof(struct cpu_follower));
	weights_listen(gathering);
	activity_listen(gathering);
	programs_listen(gathering);
	series_listen(gathering);
	tasks_listen(gathering);
	ret = machine_listen(gathering);
	if (!ret)
		ret = model_run(model, (struct progress_report){ on_progress, pass });
	model_forget_all(model);
	weights_finish(gathering);
	series_finish(gathering);
	machine_finish(gathering);
	return ret ? ret : model->failure;
}

int timeline_gather(struct timeline *timeline, const struct report_request *request,
		    const struct report *report, struct error *error)
{
	struct rubato_selection selection = *request->selection;
	CLEANUP(map) struct map texts = { 0 };
	CLEANUP(model_free) struct model *model = NULL;
	int ret;

	selection.events.count = 0;
	selection.where = NULL;
	ret = model_new(request->trace, &selection, &texts, &model);
	if (ret)
		return error_errno(error, ret, "cannot make the timeline");
	timeline->model = model;
	timeline->start = timeline->reached = MIN(model->start, model->end);
	timeline->end = model->end;
	timeline->scheduled = model->has.switches;
	ret = run(&(struct pass){ { timeline, model, report }, request });
	timeline->model = NULL;
	timeline->reached = timeline->end;
	timeline->is_complete = true;
	if (timeline_failure(timeline)) {
		error_errno(error, timeline_failure(timeline), "cannot keep the timeline in %s",
			    spill_folder());
		return error_remedy(error,
				    "set TMPDIR to a folder with room for 12 bytes an event");
	}
	return ret ? error_errno(error, ret, "cannot make the timeline") : 0;
}
