/* SPDX-License-Identifier: MIT */
/* Arguments, and what they point to, in strace's notation. */
#ifndef RUBATO_STRACE_VALUES_H
#define RUBATO_STRACE_VALUES_H

#include "consumer/present/text/strace/descriptors.h"
#include "consumer/present/text/strace/habits.h"

/* An entry or an exit that is being written. */
struct call_event {
	struct model *model;
	struct actor *actor;
	const struct rubato_item *item;
	const struct habit *habit;
	u64 elements; /* of the array that it points to, which may be more than were recorded */
};

/* A bit for each argument whose target a class has. */
unsigned int pointed_arguments(const struct schema_class *class);
/* The most that the arguments of such an event take, its payload apart. */
size_t arguments_size(const struct schema_class *class);
#define ARGUMENT_GROWTH 32 /* and for each byte of that */

char *put_argument(char *to, const struct call_event *event, const struct arguments *arguments,
		   u32 index);
/* What that argument points to. */
char *put_pointed(char *to, const struct call_event *event, u32 index);

/* "SIGINT", or a number. */
char *put_signal_name(char *to, s64 number);

#endif
