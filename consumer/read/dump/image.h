/* SPDX-License-Identifier: MIT */
/* The bytes of a dump file. A flattened one reads as what `makedumpfile -R` would make of it. */
#ifndef RUBATO_DUMP_IMAGE_H
#define RUBATO_DUMP_IMAGE_H

#include <sys/types.h>

#include "consumer/read/dump/extents.h"

#define IMAGE_FLAT_SIGNATURE "makedumpfile"

struct image {
	int fd; /* borrowed */
	u64 file_size;
	u64 size;
	bool mappable;
	bool flattened;
	bool cut_short; /* the flattened stream has no end mark, so a hole is not known to be zeros */
	struct extents records;
};

/* -ESPIPE for a pipe, -EPROTONOSUPPORT for an unknown kind of flattening. */
int image_open(struct image *image, int fd);
void image_close(struct image *image);

/* Returns how many bytes from the offset on are there, up to `size`. Any thread may call it. */
ssize_t image_read_some(const struct image *image, u64 offset, void *buffer, size_t size);

/* -ENODATA unless they all are. */
int image_read(const struct image *image, u64 offset, void *buffer, size_t size);

/* Starts zeroed. */
struct image_window {
	void *address;
	size_t size;
};

/* Moves the window to these bytes of a mappable image, and returns them, or NULL. */
const u8 *image_map(const struct image *image, u64 offset, size_t size,
		    struct image_window *window);
void image_unmap(struct image_window *window);

#endif
