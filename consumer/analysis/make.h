/* SPDX-License-Identifier: MIT */
/* Making a report of a trace. */
#ifndef RUBATO_ANALYSIS_MAKE_H
#define RUBATO_ANALYSIS_MAKE_H

#include "consumer/analysis/report/report.h"
#include "consumer/analysis/report/request.h"

int report_make(const struct report_request *request, struct report **report);

/* report_compare() needs all the rows of these. */
#define COMPARED_VIEWS (ALL_VIEWS & ~(1U << VIEW_processes))

/*
 * Adds the view "baseline" to a report of all views, and makes the largest changes since `old`
 * its findings, at most so many. It then keeps only the other views that are wanted.
 */
int report_compare(struct report *report, const struct report *old, size_t findings,
		   unsigned int views);

#endif
