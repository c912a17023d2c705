/* SPDX-License-Identifier: MIT */
/* Tells what a stream lacks: what the kernel lost, and what the file has lost since. */
#ifndef RUBATO_DAT_LOSSES_H
#define RUBATO_DAT_LOSSES_H

#include "consumer/format/kernel/converter.h"
#include "consumer/read/import/dat/stream.h"

/* Of one stream. Starts zeroed. */
struct dat_losses {
	u64 last; /* the time of its last record, which the caller keeps */
	bool is_summed;
	u64 places; /* whose pages do not say how many were lost */
	u64 places_left;
	u64 remainder; /* what all those come to; or 0 if that is not known */
};

/* What is missing just before this time. At the stream's end that is UINT64_MAX. */
int dat_losses_tell(struct dat_losses *losses, struct dat_stream *stream,
		    struct converter *converter, u64 time);
/* What has no place. */
void dat_losses_finish(const struct dat_stream *stream, struct converter *converter);

#endif
