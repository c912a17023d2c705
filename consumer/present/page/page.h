/* SPDX-License-Identifier: MIT */
/*
 * The page, whose markup, styles and scripts are in web/. gather/ reads a trace into a timeline,
 * which store/ keeps, and answer/ gives the page what it asks of that. Here it gets all the answers
 * in advance, in one file that needs nothing else. viewer.h gives them on demand.
 */
#ifndef RUBATO_PAGE_PAGE_H
#define RUBATO_PAGE_PAGE_H

#include "consumer/analysis/make.h"

#define PAGE_FINDINGS_MAX 200 /* to ask a report for, so that the page stays small */
#define PAGE_ROWS_MAX 1000 /* of a table; the same */
#define PAGE_TASKS_MAX 500 /* with rows, besides those of the findings */

/*
 * Reads the report's window of the request's trace once more, for the timeline. The output keeps a
 * failure to write; any other is returned.
 */
int page_write(const struct report *report, const struct report_request *request,
	       struct outbuf *output, struct error *error);

/* The page with no data, which it may ask its own server for. */
void page_write_empty(struct outbuf *output);

#endif
