// SPDX-License-Identifier: MIT
/* What the page may ask a viewer: see ServerSource in web/source.js. */
#include "consumer/present/page/answer/answer.h"
#include "consumer/present/page/edition.h"
#include "consumer/present/page/page.h"

#define TRACKS_MAX 256 /* in one sheet */
#define GRAINS_MAX 16384 /* the same */
#define EVENTS_BYTES (256 << 10)

struct asking {
	struct viewer *viewer;
	struct edition *edition;
	const struct question *question;
	struct data data;
	u64 from; /* if it is about a stretch */
	u64 to;
};

static const char *parameter(const struct asking *asking, const char *name)
{
	const char *text = asking->question->parameter(asking->question->context, name);

	return text ? text : "";
}

static int read_number(const struct asking *asking, const char *name, u64 *number)
{
	if (value_parse_number(parameter(asking, name), number, NULL) || *number > INT64_MAX / 2)
		return -EINVAL;
	return 0;
}

static int read_stretch(struct asking *asking)
{
	if (read_number(asking, "from", &asking->from) || read_number(asking, "to", &asking->to) ||
	    asking->from > asking->to)
		return -EINVAL;
	asking->from += asking->data.origin;
	asking->to += asking->data.origin;
	return 0;
}

/* The progress; and the outline, unless the page has it already. */
static int ask_outline(struct asking *asking)
{
	const struct edition *edition = asking->edition;
	const struct report_request *request = &edition->opened->request;
	struct viewer *viewer = asking->viewer;
	struct json *json = asking->data.json;
	CLEANUP(cast) struct cast cast = { 0 };
	const char *title = request->path_count ? request->paths[0] : "";
	u64 stamp;

	if (read_number(asking, "stamp", &stamp))
		return -EINVAL;
	viewer->was_asked = true;
	pthread_cond_signal(&viewer->asked);
	json_unsigned(json, "stamp", viewer->stamp);
	json_string(json, "work", viewer->work);
	json_unsigned(json, "done", viewer->done);
	json_unsigned(json, "all", viewer->all);
	json_flag(json, "follows", viewer->follows);
	if (!viewer->stamp || stamp == viewer->stamp)
		return 0;
	if (cast_choose(edition->timeline, edition->report,
			edition->timeline->is_complete ? TIMELINE_TASKS_MAX : PAGE_TASKS_MAX,
			&cast))
		return -ENOMEM;
	answer_outline(&asking->data, edition->report ? edition->report->title : title,
		       edition->report, &cast, VIEWER_ROWS_MAX);
	return 0;
}

static int ask_slices(struct asking *asking)
{
	struct track *tracks[TRACKS_MAX];
	struct cast cast = { tracks };
	struct detail detail = { asking->from, asking->to };
	const char *key = parameter(asking, "tracks");
	u64 grain;

	if (read_number(asking, "grain", &grain))
		return -EINVAL;
	for (enum pool pool = 0; pool < POOLS; pool++)
		detail.grains[pool][TIER_REST] = MAX(grain, (detail.to - detail.from) / GRAINS_MAX);
	for (size_t length; *key; key += length + !!key[length]) {
		if (cast.count == TRACKS_MAX)
			return -EINVAL;
		length = strcspn(key, ",");
		tracks[cast.count] =
			map_value(map_find(&asking->data.timeline->tracks, key, length));
		cast.count += !!tracks[cast.count];
	}
	answer_slices(&asking->data, &cast, &detail);
	return timeline_failure(asking->data.timeline);
}

static int ask_sums(struct asking *asking)
{
	if (!asking->data.timeline->is_complete || !asking->viewer->stamp)
		return -EINVAL;
	answer_sums(&asking->data, asking->from, asking->to);
	return timeline_failure(asking->data.timeline);
}

static int ask_events(struct asking *asking)
{
	answer_events(&asking->data, asking->edition->opened->request.trace,
		      &(struct excerpt){ asking->from, asking->to, EVENTS_BYTES }, 1);
	return 0;
}

static int ask_views(struct asking *asking)
{
	struct report_request request = asking->edition->opened->request;
	struct rubato_selection selection = *request.selection;
	CLEANUP(report_free) struct report *report = NULL;
	int ret;

	selection.since = asking->from;
	selection.until = asking->to;
	selection.has_until = true;
	request.selection = &selection;
	request.findings = 0;
	request.on_damage = NULL;
	pthread_mutex_lock(&asking->viewer->reporting);
	ret = report_make(&request, &report);
	pthread_mutex_unlock(&asking->viewer->reporting);
	if (!ret)
		answer_views(&asking->data, report, VIEWER_ROWS_MAX);
	return ret;
}

static const struct kind {
	const char *name;
	int (*answer)(struct asking *asking);
	bool has_stretch;
	bool needs_lock; /* else it reads only the trace, which may take long */
} kinds[] = {
	{ "outline", ask_outline, false, true }, { "slices", ask_slices, true, true },
	{ "sums", ask_sums, true, true },	 { "events", ask_events, true, false },
	{ "views", ask_views, true, false },
};

static int answer(struct asking *asking, const struct kind *kind)
{
	struct viewer *viewer = asking->viewer;
	int ret;

	viewer_lock(viewer);
	asking->edition = viewer->edition;
	asking->edition->users++;
	asking->data.timeline = asking->edition->timeline;
	if (!kind->needs_lock)
		viewer_unlock(viewer);
	json_open(asking->data.json, NULL, '{');
	ret = kind->answer(asking);
	json_close(asking->data.json, '}');
	if (!kind->needs_lock)
		viewer_lock(viewer);
	edition_drop(asking->edition);
	viewer_unlock(viewer);
	return ret ? ret : asking->data.json->out->failure;
}

int viewer_answer(struct viewer *viewer, const struct question *question, struct outbuf *output)
{
	struct asking asking = { viewer, .question = question,
				 .data = { &(struct json){ .out = output },
					   .origin = viewer->origin } };

	if (!*question->name) {
		page_write_empty(output);
		return output->failure;
	}
	for (const struct kind *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++) {
		if (strcmp(question->name, kind->name))
			continue;
		if (kind->has_stretch && read_stretch(&asking))
			return -EINVAL;
		return answer(&asking, kind);
	}
	return -ENOENT;
}
