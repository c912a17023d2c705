// SPDX-License-Identifier: MIT
#include "consumer/present/page/page.h"

#include "consumer/present/page/answer/answer.h"
#include "consumer/present/page/gather/gather.h"

#define ALL_EVENTS_MAX 150000 /* a trace with more has only those at its findings */
#define ALL_EVENTS_BYTES (6 << 20)
#define EDGE_EVENTS_BYTES (1 << 20)
#define EDGE_NS 1000000

static const unsigned char markup[] = {
#include "consumer/present/page/markup.h"
};

void page_write_empty(struct outbuf *output)
{
	static const char closed[] = "connect-src 'none'", open[] = "connect-src 'self'";
	const unsigned char *policy = memmem(markup, sizeof(markup), closed, strlen(closed));
	const unsigned char *rest = policy + strlen(closed);

	outbuf_append(output, markup, policy - markup);
	outbuf_append(output, open, strlen(open));
	outbuf_append(output, rest, markup + sizeof(markup) - rest);
}

static void put_events(struct data *data, const struct report *report,
		       const struct rubato_trace *trace)
{
	struct excerpt excerpts[2 * PAGE_FINDINGS_MAX + 1];
	size_t findings = MIN(report->finding_count, PAGE_FINDINGS_MAX), count = 0;

	if (report->events <= ALL_EVENTS_MAX)
		excerpts[count++] = (struct excerpt){ report->start, report->end,
						      ALL_EVENTS_BYTES };
	for (size_t i = 0; i < 2 * findings; i++) {
		const struct report_finding *finding = &report->findings[i / 2];
		u64 time = finding->time + i % 2 * finding->duration_ns;

		excerpts[count++] = (struct excerpt){ time, time + EDGE_NS,
						      EDGE_EVENTS_BYTES / (2 * findings) };
	}
	answer_events(data, trace, excerpts, count);
}

int page_write(const struct report *report, const struct report_request *request,
	       struct outbuf *output, struct error *error)
{
	static const char before[] = "<script type=\"application/json\" id=\"data\">";
	static const char after[] = "</script>\n";
	CLEANUP(timeline_free) struct timeline *timeline = timeline_new();
	struct data data = { &(struct json){ .out = output, .in_html = true }, timeline,
			     data_origin(request->trace) };
	CLEANUP(detail) struct detail detail = { 0 };
	CLEANUP(cast) struct cast cast = { 0 };

	if (!timeline)
		return error_no_memory(error);
	if (timeline_gather(timeline, request, report, error))
		return error_code(error);
	if (cast_choose(timeline, report, PAGE_TASKS_MAX, &cast) ||
	    detail_fit(&detail, timeline, &cast, report))
		return error_no_memory(error);

	outbuf_append(output, markup, sizeof(markup));
	outbuf_append(output, before, strlen(before));
	json_open(data.json, NULL, '{');
	answer_outline(&data, report->title, report, &cast, PAGE_ROWS_MAX);
	answer_slices(&data, &cast, &detail);
	answer_weighings(&data);
	put_events(&data, report, request->trace);
	json_close(data.json, '}');
	outbuf_append(output, after, strlen(after));
	if (timeline_failure(timeline))
		return error_errno(error, timeline_failure(timeline),
				   "cannot read the timeline back");
	return 0;
}
