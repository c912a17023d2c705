/* SPDX-License-Identifier: MIT */
/* What a user other than root may take of memory, and of the state folder's disk. */
#ifndef RUBATO_TRACES_SHARE_H
#define RUBATO_TRACES_SHARE_H

#include <sys/types.h>

#include "consumer/store/sink/space.h"

/* For each user. Zero is a tenth of what the machine has. */
void share_set_limits(u64 memory, u64 disk);

/* NULL for root. It lasts as long as the daemon. */
int share_of_disk(uid_t uid, struct space_share **share, struct error *error);

/* Memory that counts against a user. Starts zeroed. */
struct charge {
	struct member *member; /* NULL for root */
	u64 bytes;
};

/* Adds to the charge, or fails with EDQUOT. `what` names the memory in that message. */
int share_charge(struct charge *charge, uid_t uid, u64 bytes, const char *what,
		 struct error *error);
/* For memory that is in use already, and so cannot be refused. */
void share_impose(struct charge *charge, uid_t uid, u64 bytes);
void cleanup_charge(struct charge *charge);

/*
 * Takes over the charge for a file in memory that is about to be handed out. Once every copy of
 * that descriptor is closed, the file is emptied and the charge is given back.
 */
int share_lend(struct charge *charge, int file, struct error *error);

#endif
