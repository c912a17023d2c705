/* SPDX-License-Identifier: MIT */
/* Writing a report out. */
#ifndef RUBATO_REPORT_OUTPUT_H
#define RUBATO_REPORT_OUTPUT_H

#include "consumer/analysis/report/report.h"
#include "consumer/base/text/outbuf.h"

struct report_style {
	size_t rows; /* of each table, at most */
	bool overview; /* without details and empty views */
	size_t width; /* at which sentences wrap, or 0 */
};

/* The output keeps any failure. */
void report_write_text(const struct report *report, const struct report_style *style,
		       struct outbuf *output);
void report_write_json(const struct report *report, size_t rows, struct outbuf *output);

#endif
