/* SPDX-License-Identifier: MIT */
/* What kind a line is, and what stands before an event's name. */
#ifndef RUBATO_TEXT_COLUMNS_H
#define RUBATO_TEXT_COLUMNS_H

#include "common/types.h"

enum line_kind {
	LINE_UNREADABLE,
	LINE_EVENT,
	LINE_UNTIMED, /* an event whose time is in counts of an unknown length */
	LINE_LOSS,
	LINE_TOTALS, /* of the kernel's header */
	LINE_FRAME, /* of the stack before it */
	LINE_HEADING, /* it shows that the file is a trace */
	LINE_REMARK /* it says nothing */
};

struct columns {
	const char *comm;
	size_t comm_length; /* 0 if it is not known */
	s32 tid;
	s32 pid; /* -1 if it is not known, like the next */
	int context; /* enum rubato_waker_context */
	u32 cpu;
	u64 time;
	u64 missing; /* how many events, or IMPORT_LOST_UNKNOWN */
	const char *rest; /* from an event's name on; or a frame */
};

enum line_kind columns_read(const char *line, struct columns *columns);

#endif
