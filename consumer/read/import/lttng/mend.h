/* SPDX-License-Identifier: MIT */
/*
 * libbabeltrace2 refuses a whole trace for one packet that is cut or damaged, trusts a damaged
 * index, and never returns from metadata that is cut. So it is given temporary folders, which have
 * links to the sound files and copies of what is sound in the others.
 */
#ifndef RUBATO_LTTNG_MEND_H
#define RUBATO_LTTNG_MEND_H

#include "consumer/read/import/lttng/survey.h"

/* Starts zeroed. */
struct mending {
	char *scratch; /* holds the folders */
	u32 count;
};

/*
 * Makes a folder with all streams; or if `only` is not NULL, with that stream from the packet
 * `first` on. The caller frees *folder.
 */
int mend(struct mending *mending, const struct survey *survey, const struct surveyed_stream *only,
	 size_t first, char **folder, struct error *error);
/* Removes the folders so far. */
void mending_release(struct mending *mending);

#endif
