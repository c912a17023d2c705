/* SPDX-License-Identifier: MIT */
/* Turns an event's format file into its class, and into the copies that make its payload. */
#ifndef RUBATO_KERNEL_BRIDGE_LAYOUT_H
#define RUBATO_KERNEL_BRIDGE_LAYOUT_H

#include "common/bridge.h"
#include "consumer/format/kernel/format_file.h"

#define BRIDGE_NAME_SIZE 80

struct bridge_layout {
	u32 tracefs_id;
	u32 count;
	struct schema_field fields[RUBATO_COPIES_MAX];
	struct rubato_copy copies[RUBATO_COPIES_MAX];

	/* What the fields point to. */
	struct tep_handle *tep;
	struct tep_event *event;
	u32 stored; /* stays when fields are taken out */
	struct {
		char name[BRIDGE_NAME_SIZE];
		char table_name[sizeof("0123456789abcdef")];
		struct schema_table table;
	} storage[RUBATO_COPIES_MAX];
};

/* `word` is the size of the kernel's long. EBADMSG: the format is not understood. */
int bridge_layout_new(const char *format, size_t word, const struct kernel_words *words,
		      struct bridge_layout **layout);
void bridge_layout_free(struct bridge_layout *layout);
DEFINE_CLEANUP(struct bridge_layout *, bridge_layout_free)

/* Whether the class has exactly these fields. */
bool bridge_layout_is(const struct bridge_layout *layout, const struct schema_class *class);

#endif
