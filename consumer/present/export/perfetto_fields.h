/* SPDX-License-Identifier: MIT */
/* An event's fields, in each of the three forms that Perfetto has for them. */
#ifndef RUBATO_EXPORT_PERFETTO_FIELDS_H
#define RUBATO_EXPORT_PERFETTO_FIELDS_H

#include "consumer/model/model.h"
#include "consumer/present/export/proto.h"

/* The fields of FtraceEvent that are also written for no event of that name. */
enum {
	PERFETTO_SWITCH = 4,
	PERFETTO_FREQUENCY = 11,
	PERFETTO_LIMITS = 12,
	PERFETTO_IRQ_ENTRY = 36,
	PERFETTO_IRQ_EXIT = 37,
	PERFETTO_GENERIC = 327
};

#define PERFETTO_FIELDS_MAX 7

/* How a class fits one of Perfetto's own messages. */
struct perfetto_form {
	u32 kind; /* its field in FtraceEvent: PERFETTO_GENERIC if none fits */
	s16 fields
		[PERFETTO_FIELDS_MAX]; /* by the message's field number less one; may be negative */
};

struct perfetto_form perfetto_form_of(const struct schema_class *class);
void perfetto_put_fields(struct outbuf *out, const struct perfetto_form *form,
			 const struct rubato_item *event);
/* Those of a switch to it from the idle task. */
void perfetto_put_arrival(struct outbuf *out, const struct actor *actor);

/* As the annotations of a TrackEvent. */
void perfetto_annotate(struct outbuf *out, const struct rubato_item *event);
void perfetto_annotate_kept(struct outbuf *out, const struct kept_event *event);
void perfetto_annotate_number(struct outbuf *out, const char *name, u64 number);

#endif
