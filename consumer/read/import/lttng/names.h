/* SPDX-License-Identifier: MIT */
/* From LTTng's names to the kernel's. */
#ifndef RUBATO_LTTNG_NAMES_H
#define RUBATO_LTTNG_NAMES_H

#include "consumer/format/schema/schema.h"

#define EVENT_NAME_SIZE 160

/* Without a group. */
void lttng_event_name(const char *theirs, char name[EVENT_NAME_SIZE]);

/* `event` is the kernel's name for it. */
const char *lttng_field_name(const char *event, const char *theirs);

#define RWBS_SIZE 12

/* From the bits of LTTng's `rwbs` to the kernel's letters. Returns how many. */
size_t lttng_rwbs(u64 bits, char letters[RWBS_SIZE]);

#endif
