/* SPDX-License-Identifier: MIT */
/* A report as one HTML file, which needs nothing else. The markup, styles and scripts are in web/. */
#ifndef RUBATO_PAGE_PAGE_H
#define RUBATO_PAGE_PAGE_H

#include "consumer/analysis/make.h"

#define PAGE_FINDINGS_MAX 200 /* to ask a report for, so that the page stays small */
#define PAGE_ROWS_MAX 500 /* of a table; the same */

/*
 * Reads the report's window of the request's trace once more, for the timeline. Tables get at most
 * so many rows. The output keeps a failure to write; any other is returned.
 */
int page_write(const struct report *report, const struct report_request *request, size_t rows,
	       struct outbuf *output);

#endif
