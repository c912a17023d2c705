// SPDX-License-Identifier: MIT
/* A report is one run of the model, with the findings and the views as its listeners. */
#include "consumer/analysis/make.h"

#include "consumer/analysis/findings/findings.h"
#include "consumer/analysis/summary.h"
#include "consumer/analysis/views/view.h"

#define VIEW_ENTRY(name) { #name, &view_##name },
static const struct {
	const char *name;
	const struct view_type *type;
} views[] = { REPORT_VIEWS(VIEW_ENTRY) };

struct making {
	const struct report_request *request;
	struct report *report;
	struct model *model;
	struct profile profile;
	struct paths paths;
	struct findings *findings;
	struct view *views[VIEWS];
};

static void cleanup_making(struct making *making)
{
	for (int i = 0; i < VIEWS; i++)
		view_free(views[i].type, making->views[i]);
	findings_free(making->findings);
	cleanup_paths(&making->paths);
	cleanup_profile(&making->profile);
	model_free(making->model);
	report_free(making->report);
}

static void on_loss(void *self, const struct rubato_item *item)
{
	const struct report_request *request = self;

	if (item->kind == RUBATO_ITEM_DAMAGE && request->on_damage)
		request->on_damage(request->context, item->message);
}

static int start_views(struct making *making)
{
	struct report *report = making->report;

	/* With room for "baseline". */
	report->views = report_own(report, calloc(VIEWS + 1, sizeof(*report->views)));
	if (!report->views)
		return -ENOMEM;
	for (int i = 0; i < VIEWS; i++) {
		struct report_view *output = &report->views[report->view_count];
		size_t rows = making->request->uncut_views & 1U << i ? 0 : making->request->rows;

		if (!(making->request->views & 1U << i))
			continue;
		report->view_count++;
		output->name = views[i].name;
		making->views[i] = view_start(
			views[i].type, &(struct view){ making->model, &making->profile,
						       &making->paths, report, output, rows });
		if (!making->views[i])
			return -ENOMEM;
	}
	making->profile.stacks.by_object = true;
	profile_listen(&making->profile, making->model);
	paths_listen_last(&making->paths);
	return 0;
}

static int start(struct making *making)
{
	const struct report_request *request = making->request;
	int ret;

	making->report = calloc(1, sizeof(*making->report));
	if (!making->report)
		return -ENOMEM;
	making->report->clock = request->clock;
	ret = model_new(request->trace, request->selection, &making->report->texts, &making->model);
	if (ret)
		return ret;
	making->model->frame_choice = (struct frame_choice){ request->frames, request->frame_ns };
	summary_begin(making->report, making->model);
	model_listen(making->model, loss, on_loss, request);
	if (request->findings) {
		making->findings = findings_start(making->model, &making->paths, making->report,
						  request);
		if (!making->findings)
			return -ENOMEM;
	}
	return start_views(making);
}

int report_make(const struct report_request *request, struct report **report)
{
	CLEANUP(making) struct making making = { request, .profile = PROFILE_INIT };
	int ret = start(&making);

	if (ret)
		return ret;
	ret = model_run(making.model,
			(struct progress_report){ request->on_progress, request->context });
	if (ret)
		return ret;
	model_forget_all(making.model);
	summary_finish(making.report, making.model, request);
	if (making.findings)
		findings_finish(making.findings);
	for (int i = 0; i < VIEWS; i++)
		if (making.views[i])
			view_finish(views[i].type, making.views[i]);
	if (making.model->failure)
		return making.model->failure;
	if (making.report->failed)
		return -ENOMEM;
	*report = TAKE(making.report);
	return 0;
}
