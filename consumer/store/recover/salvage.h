/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_RECOVER_SALVAGE_H
#define RUBATO_RECOVER_SALVAGE_H

#include "consumer/store/recover/recovery.h"

/* Stores what one ring holds as a stream, and adds to the counts. */
int salvage_ring(const struct recovery *recovery, const struct rubato_root_ring *ring,
		 struct sink *sink, struct recovery_counts *counts, struct error *error);

#endif
