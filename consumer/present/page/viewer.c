// SPDX-License-Identifier: MIT
#include "consumer/present/page/answer/data.h"
#include "consumer/present/page/edition.h"
#include "consumer/present/page/gather/gather.h"

void viewer_lock(struct viewer *viewer)
{
	pthread_mutex_lock(&viewer->turn);
	pthread_mutex_lock(&viewer->lock);
	pthread_mutex_unlock(&viewer->turn);
}

void edition_drop(struct edition *edition)
{
	if (--edition->users)
		return;
	report_free(edition->report);
	timeline_free(edition->timeline);
	edition->opened->close(edition->opened);
	free(edition);
}

static struct edition *edition_new(struct opened *opened)
{
	struct edition *edition = calloc(1, sizeof(*edition));

	if (!edition) {
		opened->close(opened);
		return NULL;
	}
	*edition = (struct edition){ 1, opened, timeline_new() };
	if (edition->timeline)
		return edition;
	edition_drop(edition);
	return NULL;
}

struct viewer *viewer_new(struct opened *opened)
{
	struct edition *edition = edition_new(opened);
	struct viewer *viewer = edition ? calloc(1, sizeof(*viewer)) : NULL;

	if (!viewer) {
		if (edition)
			edition_drop(edition);
		return NULL;
	}
	*viewer = (struct viewer){ .origin = data_origin(opened->request.trace),
				   .reporting = PTHREAD_MUTEX_INITIALIZER,
				   .turn = PTHREAD_MUTEX_INITIALIZER,
				   .lock = PTHREAD_MUTEX_INITIALIZER,
				   .asked = PTHREAD_COND_INITIALIZER,
				   .follows = opened->grows,
				   .edition = edition,
				   .work = "timeline" };
	return viewer;
}

void viewer_free(struct viewer *viewer)
{
	if (!viewer)
		return;
	edition_drop(viewer->edition);
	free(viewer);
}

/* The timeline is at rest, so those who wait may read it. */
static void let_others_in(void *context, u64 done, u64 all)
{
	struct viewer *viewer = context;

	viewer->done = done;
	viewer->all = all;
	viewer->stamp++;
	viewer_unlock(viewer);
	viewer_lock(viewer);
}

static void note_progress(void *context, u64 done, u64 all)
{
	struct viewer *viewer = context;

	viewer_lock(viewer);
	viewer->done = done;
	viewer->all = all;
	viewer_unlock(viewer);
}

static void pass_damage(void *context, const char *damage)
{
	const struct report_request *request =
		&((struct viewer *)context)->edition->opened->request;

	if (request->on_damage)
		request->on_damage(request->context, damage);
}

static int make_report(const struct report_request *request, struct report **report,
		       struct error *error)
{
	int ret = report_make(request, report);

	return ret ? error_errno(error, ret, "cannot make the report") : 0;
}

int viewer_read(struct viewer *viewer, struct error *error)
{
	struct edition *edition = viewer->edition;
	struct report_request request = edition->opened->request;
	struct report *report = NULL;
	int ret;

	request.on_damage = pass_damage;
	request.on_progress = let_others_in;
	request.context = viewer;
	viewer_lock(viewer);
	ret = timeline_gather(edition->timeline, &request, NULL, error);
	/* What a failure has left is not to be shown. */
	viewer->stamp = ret ? 0 : viewer->stamp + 1;
	viewer->work = "report";
	viewer->done = 0;
	viewer_unlock(viewer);
	if (ret)
		return ret;

	request.on_progress = note_progress;
	ret = make_report(&request, &report, error);
	if (ret)
		return ret;
	viewer_lock(viewer);
	edition->report = report;
	viewer->stamp++;
	viewer->work = NULL;
	viewer_unlock(viewer);
	return 0;
}

void viewer_await_page(struct viewer *viewer)
{
	viewer_lock(viewer);
	for (viewer->was_asked = false; !viewer->was_asked;)
		pthread_cond_wait(&viewer->asked, &viewer->lock);
	viewer_unlock(viewer);
}

int viewer_move(struct viewer *viewer, struct opened *opened, struct error *error)
{
	struct edition *edition = edition_new(opened);
	int ret;

	if (!edition)
		return error_no_memory(error);
	ret = make_report(&opened->request, &edition->report, error);
	if (!ret)
		ret = timeline_gather(edition->timeline, &opened->request, edition->report, error);
	if (ret) {
		edition_drop(edition);
		return ret;
	}
	viewer_lock(viewer);
	edition_drop(viewer->edition);
	viewer->edition = edition;
	viewer->stamp++;
	viewer_unlock(viewer);
	return 0;
}

void viewer_stop_following(struct viewer *viewer)
{
	viewer_lock(viewer);
	viewer->follows = false;
	viewer_unlock(viewer);
}
