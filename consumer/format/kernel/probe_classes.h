/* SPDX-License-Identifier: MIT */
/* The classes of the module's fast probes, as yet without ids. */
#ifndef RUBATO_KERNEL_PROBE_CLASSES_H
#define RUBATO_KERNEL_PROBE_CLASSES_H

#include "consumer/format/schema/schema.h"

#define PROBE_CLASSES_MAX 64

extern const struct schema_class probe_classes[];
extern const size_t probe_count;

/* The payloads that some of them had before, the oldest first. */
extern const struct schema_class earlier_classes[];
extern const size_t earlier_count;

/* Of a class in either list: how many payloads its probe had before it. */
u32 probe_revision(const struct schema_class *class);

#endif
