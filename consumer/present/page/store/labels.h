/* SPDX-License-Identifier: MIT */
/*
 * The texts of slices, in bounded memory however many differ. A label is known by its offset, and 0
 * is the empty one. It may link to a track, such as that of the task which it names.
 */
#ifndef RUBATO_STORE_LABELS_H
#define RUBATO_STORE_LABELS_H

#include "consumer/base/map.h"
#include "consumer/present/page/store/spill.h"

#define LABEL_LINK_SIZE 32
#define LABEL_TEXT_MAX 8192 /* bytes */

struct labels {
	struct spill spill;
	struct map recent; /* by their bytes. One that has been dropped from here is stored again */
	size_t recent_bytes;
	struct map memos;
};

/* Its bytes are the link, a NUL and the text. */
struct label_copy {
	const char *text;
	size_t length;
	char link[LABEL_LINK_SIZE + LABEL_TEXT_MAX];
};

void labels_init(struct labels *labels);
void labels_release(struct labels *labels);

/* A text that is longer than `limit` is cut, and then ends in an ellipsis. */
u64 labels_add(struct labels *labels, const char *link, const void *text, size_t length,
	       size_t limit);
/* A place for the label that these two numbers stand for: 0 at first, and valid until the next call. */
u64 *labels_memo(struct labels *labels, u64 first, u64 second);
/* It is empty after a failure. */
void labels_read(struct labels *labels, u64 label, struct label_copy *copy);

#endif
