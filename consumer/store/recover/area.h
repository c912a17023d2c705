/* SPDX-License-Identifier: MIT */
/* Reads an area of common/root.h from a dump. */
#ifndef RUBATO_RECOVER_AREA_H
#define RUBATO_RECOVER_AREA_H

#include "consumer/read/dump/dump.h"

/* Starts zeroed but for the first two. */
struct area {
	struct dump_reader *reader;
	u32 page_size;
	u64 size;
	struct extents pages; /* from offsets to physical addresses */
};

/* EBADMSG: it is empty, larger than `limit`, or its lists do not agree. */
int area_open(struct area *area, u64 name, u64 limit);
void area_close(struct area *area);
#define cleanup_area_close area_close

int area_read(const struct area *area, u64 offset, void *buffer, size_t size);

/* The caller frees *data. */
int area_load(const struct area *area, void **data);

#endif
