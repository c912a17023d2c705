/* SPDX-License-Identifier: MIT */
/* LTTng's state dump tells what Rubato's own traces have in task records and in a side file. */
#ifndef RUBATO_LTTNG_DUMP_H
#define RUBATO_LTTNG_DUMP_H

#include "consumer/read/import/named/named.h"

struct dump_text {
	FILE *file;
	char *data;
	size_t size;
};

/* Starts zeroed. */
struct dump {
	u64 start;
	u64 end;
	bool is_over;
	s32 pid; /* of the latest task */
	u64 file_table; /* the same */
	s32 listed_pid;
	struct dump_text disks;
	struct dump_text descriptors;
};

void dump_take(struct dump *dump, struct import *import, const struct schema_class *class,
	       const struct named_event *event);
/* Gives the import its side file, and releases the dump. */
int dump_finish(struct dump *dump, struct import *import);

#endif
