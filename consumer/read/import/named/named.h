/* SPDX-License-Identifier: MIT */
/*
 * Events that come as a name and named values, as in text and in CTF, and not as the kernel's
 * records. This gives them classes and payloads, and has the roster learn from them.
 */
#ifndef RUBATO_IMPORT_NAMED_H
#define RUBATO_IMPORT_NAMED_H

#include <stdint.h>
#include <sys/param.h>

#include "consumer/read/import/import.h"

#define NAMED_FIELDS_MAX 64
#define NAMED_PAYLOAD_MAX 16384

struct named_value {
	u64 number; /* of an integer; also the address of a path that has no `data` */
	const void *data; /* a text, which needs no NUL; or the bytes of an array or a sequence */
	size_t size;
};

enum named_role {
	NAMED_PLAIN,
	NAMED_MENTION, /* it has a task's id and name */
	NAMED_SWITCH,
	NAMED_FORK,
	NAMED_NEW_TASK,
	NAMED_RENAME,
	NAMED_EXEC,
	NAMED_EXIT,
	NAMED_FREQUENCY
};

#define NAMED_CLUES 5

struct named_class {
	const struct schema_class *class; /* the schema's own */
	enum named_role role;
	s8 clues[NAMED_CLUES]; /* the places of the fields that its role reads, or -1 */
};

struct named_event {
	u64 time;
	u32 cpu;
	s32 tid; /* -1 if it is not known */
	struct named_value values[NAMED_FIELDS_MAX];
};

/*
 * `name` has no group. The fields' types are refined in place. EBADMSG: the event lacks fields
 * that the kernel's has always had. Other errors are those of import_add_class().
 */
int named_add_class(struct import *import, const char *name, struct schema_field *fields, u32 count,
		    struct named_class *named);

/* Returns false, and counts the event as lost, if it is too large. */
bool named_put(struct import *import, const struct named_class *named,
	       const struct named_event *event);

#endif
