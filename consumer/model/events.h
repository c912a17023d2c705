/* SPDX-License-Identifier: MIT */
/*
 * Subscriptions to events, by their names and those of their fields:
 *
 *	struct fork { s64 child_pid; };
 *	static const struct event_field fork_fields[] = { NUMBER_FIELD(fork, child_pid), { 0 } };
 *	model_on(model, "sched:sched_process_fork", fork_fields, on_fork, self);
 *
 * on_fork() then gets a `struct fork` as `fields`. An event may have any number of subscribers.
 */
#ifndef RUBATO_MODEL_EVENTS_H
#define RUBATO_MODEL_EVENTS_H

#include "consumer/read/item/item.h"

struct model;

struct event {
	const struct rubato_item *item;
	struct cpu *cpu; /* NULL for a log's message */
	struct actor *actor; /* its context, or NULL */
	u64 time;
	u64 error;
	bool counts; /* it is in the window, and -e, --where and --cpu take it */
	void **memo; /* a place for each handler and class of events, NULL at first */
};

enum field_need {
	NEED_NUMBER, /* into an s64 */
	NEED_TEXT, /* into a struct field_value */
	NEED_NUMBER_IF_ANY /* FIELD_ABSENT if the event has no such field */
};

#define FIELD_ABSENT INT64_MIN

struct event_field {
	const char *name;
	u16 offset;
	u8 need;
};

/* clang-format off */
#define NUMBER_FIELD(type, name) { #name, offsetof(struct type, name), NEED_NUMBER }
#define TEXT_FIELD(type, name) { #name, offsetof(struct type, name), NEED_TEXT }
#define OPTIONAL_FIELD(type, name) { #name, offsetof(struct type, name), NEED_NUMBER_IF_ANY }
/* clang-format on */

#define EVENT_FIELDS_MAX 8

typedef void event_handler(void *self, const struct event *event, const void *fields);

/* A subscription, for one class of events. */
struct binding {
	struct binding *next;
	event_handler *handle;
	void *self;
	void *memo;
	const struct event_field *fields;
	int indexes[EVENT_FIELDS_MAX];
};

/*
 * These two return whether the trace has an event that matches the glob and has the fields, which
 * may be NULL.
 */
bool model_has(const struct model *model, const char *glob, const struct event_field *fields);
bool model_on(struct model *model, const char *glob, const struct event_field *fields,
	      event_handler *handle, void *self);
void model_unbind(struct model *model);

static inline void binding_call(struct binding *binding, struct event *event)
{
	struct field_value values[EVENT_FIELDS_MAX];

	for (int i = 0; binding->fields[i].name; i++) {
		void *to = (char *)values + binding->fields[i].offset;
		int index = binding->indexes[i];

		if (unlikely(binding->fields[i].need == NEED_TEXT))
			*(struct field_value *)to = field_get(event->item, index);
		else
			memcpy(to,
			       &(s64){ index < 0 ? FIELD_ABSENT :
						   field_number(event->item, index) },
			       sizeof(s64));
	}
	event->memo = &binding->memo;
	binding->handle(binding->self, event, values);
}

#endif
