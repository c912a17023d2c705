/* SPDX-License-Identifier: MIT */
/* Hands the units of one part after another to the store and the observer. */
#ifndef RUBATO_RECEIVE_INTAKE_H
#define RUBATO_RECEIVE_INTAKE_H

#include "consumer/base/map.h"
#include "consumer/format/flat/block.h"
#include "consumer/store/receive/observer.h"
#include "consumer/store/receive/store.h"

/* Starts zeroed but for the first three. */
struct intake {
	struct store *store;
	struct observer observer;
	notice_fn *notice;

	u64 events; /* in all new packets */
	bool ended; /* the last part was sent to its end */
	u64 part;
	struct sink_file *files; /* of that part; each name and its data are one allocation */
	size_t file_count;
	size_t file_bytes;
	bool begun; /* its schema has been read */
	bool snapshot;
	bool observing;
	u8 uuid[RUBATO_UUID_SIZE];
	struct map observed; /* the last sequence number of each stream */
};

/* EBADMSG: the sender is at fault. After any other failure, give it the same unit again. */
int intake_take(struct intake *intake, const struct flat_block *unit, struct error *error);

/* When nothing more may come of the present part: see store_await_end(). */
int intake_await_end(struct intake *intake, struct error *error);

/* Ends the observer's trace. */
void intake_release(struct intake *intake);

#endif
