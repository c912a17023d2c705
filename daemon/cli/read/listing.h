/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_READ_LISTING_H
#define RUBATO_READ_LISTING_H

#include "consumer/present/text/listing.h"
#include "daemon/cli/read/reading.h"

/* Releases the lines for standard output, whose writing gave `ret`, and returns the result. */
int reading_end_output(struct outbuf *output, int ret, struct error *error);

/*
 * Lists what was opened on standard output, or prints its count, and returns the exit status.
 * Of the listing, the caller sets the needles, the threads and the format.
 */
int reading_list(struct reading *reading, struct listing *listing, bool count, struct error *error);

#endif
