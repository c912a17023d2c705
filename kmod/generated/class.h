/* SPDX-License-Identifier: GPL-2.0-only */
/* All that a generated probe knows of Rubato. It builds a payload, and write.c does the rest. */
#ifndef RUBATO_KMOD_CLASS_H
#define RUBATO_KMOD_CLASS_H

#include <linux/types.h>

#include "common/bridge.h"

/* How a field goes into the payload. The size is that of a struct rubato_copy. */
struct rubato_shape {
	u16 kind : 2;
	u16 size : 14;
};

/* Events with one prototype and one list of fields. */
struct rubato_class {
	void *probe; /* its data is a struct rubato_attachment */
	const char *names; /* of the fields, each with a space after it */
	struct rubato_shape shapes[];
};

/* In events.c: each event's "group:name" with its NUL, then an empty one; and each one's class. */
extern const char rubato_generated_names[];
extern const struct rubato_class *const rubato_generated_classes[];

/* The most that a probe's fields may take of the stack, and the same for a payload. */
#define RUBATO_FIELDS_MAX 512
#define RUBATO_STACKED_MAX 192

/* Where a larger payload is built, or one whose size has no bound. */
struct rubato_room {
	u8 arrays[4096]; /* the dynamic ones, as the event's own code fills them */
	u8 payload[8192];
	u8 overrun[2 * RUBATO_FIELDS_MAX]; /* so that a field of fixed size needs no check */
};

struct rubato_attachment;

/* Writes a payload. Preemption is off, and this turns it on again. */
void rubato_generated_write(const struct rubato_attachment *attachment, const u8 *payload,
			    size_t size);

/*
 * With preemption off, gives a room with that many bytes of `arrays` cleared. The second function
 * writes its payload up to `end`, and turns preemption on again. So does the first if it gives
 * NULL, for an event that is unwanted or that it has counted as lost.
 */
struct rubato_room *rubato_room_enter(const struct rubato_attachment *attachment, u64 array_bytes);
void rubato_room_leave(const struct rubato_attachment *attachment, const u8 *payload,
		       const u8 *end);

/*
 * These add to a payload and return its new end. If that is `limit` or beyond, it is incomplete.
 * The first may also write a word past the end.
 */
u8 *rubato_put_text(u8 *at, const u8 *limit, const char *text, size_t length_max);
u8 *rubato_put_array(u8 *at, const u8 *limit, const void *elements, u32 size, u32 count);

#endif
