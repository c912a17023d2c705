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
	NEED_BYTES, /* the same, of an array */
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
#define BYTES_FIELD(type, name) { #name, offsetof(struct type, name), NEED_BYTES }
#define OPTIONAL_FIELD(type, name) { #name, offsetof(struct type, name), NEED_NUMBER_IF_ANY }
/* clang-format on */

#define EVENT_FIELDS_MAX 8

typedef void event_handler(void *self, const struct event *event, const void *fields);

/* Where a field is in one class of events, and where it goes. */
struct bound_field {
	struct schema_field field; /* a copy, to be near */
	s16 index; /* or -1 if it is absent */
	u16 to;
	bool is_fixed_number; /* at the same offset in every event */
};

/* A subscription, for one class of events. */
struct binding {
	struct binding *next;
	event_handler *handle;
	void *self;
	void *memo;
	u32 field_count;
	struct bound_field fields[EVENT_FIELDS_MAX];
};

/*
 * These two return whether the trace has an event that matches the glob and has the fields, which
 * may be NULL.
 */
bool model_has(const struct model *model, const char *glob, const struct event_field *fields);
bool model_on(struct model *model, const char *glob, const struct event_field *fields,
	      event_handler *handle, void *self);
void model_unbind(struct model *model);

void binding_read_slowly(const struct bound_field *bound, const struct rubato_item *item, void *to);

static inline void binding_call(struct binding *binding, struct event *event)
{
	struct field_value values[EVENT_FIELDS_MAX];
	const u8 *payload = event->item->payload;

	for (u32 i = 0; i < binding->field_count; i++) {
		const struct bound_field *bound = &binding->fields[i];
		void *to = (char *)values + bound->to;
		u64 number;

		if (likely(bound->is_fixed_number)) {
			number = field_load(&bound->field, payload + bound->field.offset);
			memcpy(to, &number, sizeof(number));
		} else {
			binding_read_slowly(bound, event->item, to);
		}
	}
	event->memo = &binding->memo;
	binding->handle(binding->self, event, values);
}

#endif
