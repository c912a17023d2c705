/* SPDX-License-Identifier: MIT */
/* What a report says of its window as a whole. */
#ifndef RUBATO_ANALYSIS_SUMMARY_H
#define RUBATO_ANALYSIS_SUMMARY_H

#include "consumer/analysis/report/request.h"
#include "consumer/analysis/report/table.h"
#include "consumer/model/model.h"

/* Before the model runs, and after. */
void summary_begin(struct report *report, const struct model *model);
void summary_finish(struct report *report, const struct model *model,
		    const struct report_request *request);

#endif
