/* SPDX-License-Identifier: MIT */
/* Counters: numbers that a program or the machine states from time to time. */
#ifndef RUBATO_MODEL_COUNTERS_H
#define RUBATO_MODEL_COUNTERS_H

#include "common/types.h"

/* One counter. It lives as long as the model, and its texts as long as the model's. */
struct counter_track {
	const char *name;
	const char *unit; /* "" if it has none */
	s32 pid; /* of the process whose it is, or -1 for the machine's */
	const char *comm; /* or NULL */
	u32 index; /* from 0, as they first appear */
};

/* Those from before the window are told too. model->event is the event that states it. */
struct counter_sample {
	const struct counter_track *track;
	u64 time;
	double value;
	s64 integer; /* the same value, exactly, if `is_integer` */
	bool is_integer;
	bool counts; /* it is in the window, and the selection takes its event and a program's task */
};

#endif
