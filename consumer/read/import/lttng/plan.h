/* SPDX-License-Identifier: MIT */
/* A plan turns the events of one of LTTng's classes into named values, as the kernel has them. */
#ifndef RUBATO_LTTNG_PLAN_H
#define RUBATO_LTTNG_PLAN_H

#include "consumer/read/import/lttng/library.h"
#include "consumer/read/import/lttng/names.h"
#include "consumer/read/import/named/named.h"

#define VERSION(major, minor) ((major) << 16 | (minor))

/* What wrote the trace. */
struct origin {
	u32 tracer; /* as VERSION() gives it */
	char state_letters
		[16]; /* the kernel's, by bit; empty if it numbers states as Rubato does */
};

enum plan_purpose {
	PLAN_PLAIN,
	PLAN_OWN_TASK, /* its fields tell which task runs */
	PLAN_ENTRY, /* of a syscall, in a trace whose exits have no names */
	PLAN_NAMELESS_EXIT,
	PLAN_DUMP /* of the state dump */
};

struct plan_step {
	u8 action;
	u8 size; /* of an array's element */
	bool is_signed;
	u16 member;
	u16 element;
};

struct plan {
	struct named_class named;
	enum plan_purpose purpose;
	struct named_class exit; /* with PLAN_ENTRY. Its class is NULL if the call has no name */
	u32 step_count;
	struct plan_step steps[];
};

/* Holds what values point to that the library does not. */
struct plan_room {
	char rwbs[RWBS_SIZE];
	size_t used;
	u8 bytes[NAMED_PAYLOAD_MAX + sizeof(u64)];
};

/* Adds the class to the import. The caller frees *plan. */
int plan_for_class(struct import *import, const struct origin *origin, const bt_event_class *class,
		   struct plan **plan);

void plan_follow(const struct plan *plan, const struct origin *origin, const bt_event *event,
		 struct named_value *values, struct plan_room *room);

#endif
