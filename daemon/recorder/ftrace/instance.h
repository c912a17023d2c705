/* SPDX-License-Identifier: MIT */
/*
 * An instance of ftrace: buffers, events and settings that no other tracer shares. Its name is
 * "rubato-TAG" and perhaps a suffix. Its owner holds a lock on its folder, so one that can be
 * locked was left by a process that has gone. Functions return a negative errno.
 */
#ifndef RUBATO_FTRACE_INSTANCE_H
#define RUBATO_FTRACE_INSTANCE_H

#include "consumer/base/cpu_list.h"
#include "daemon/events/tracefs.h"

#include "common/types.h"

#define INSTANCE_NAME_SIZE 40

/* Zeroed, it is closed. */
struct instance {
	struct tracefs_instance *handle;
	int folder;
};

/* Before any other call. It mounts nothing. Returns a descriptor of tracefs, which stays open. */
int instance_open_root(void);

/*
 * It is stopped, stamps with CLOCK_BOOTTIME, and overwrites what is not read in time. Its buffers
 * poll readable when they are a quarter full. `suffix` is empty, or starts with '-'.
 */
int instance_create(struct instance *instance, u32 tag, const char *suffix, u64 buffer_size);
/* EBUSY: its owner is alive. */
int instance_attach(struct instance *instance, u32 tag, const char *suffix);
/* Leaves it running. */
void instance_close(struct instance *instance);
/* Close its files first. If somebody else has one open, it is emptied and left for a sweep. */
void instance_remove(struct instance *instance);

int instance_set(const struct instance *instance, const char *file, const char *value);
int instance_open(const struct instance *instance, const char *file, int flags);
int instance_narrow(const struct instance *instance, const struct cpu_list *cpus);

/* Events are "group:name". The first returns the number that starts the event's records. */
int instance_event_type(const struct instance *instance, const char *event);
int instance_event_fields(const struct instance *instance, const char *event,
			  struct tep_handle *tep, struct tep_event **fields);
int instance_filter(const struct instance *instance, const char *event, const char *filter);
int instance_enable(const struct instance *instance, const char *event);

/*
 * Defines a kprobe that belongs to the instances with this tag, and goes when they do. `kind` is
 * "p" or "r...". `event` gets its name.
 */
int instance_define_probe(u32 tag, const char *name, const char *kind, const char *definition,
			  char event[2 * INSTANCE_NAME_SIZE]);

/* Opens `file` in the index'th instance with no suffix that has it. ENOENT ends the list. */
int instance_open_each(u32 index, const char *file, int flags);

bool instance_exists(u32 tag);
/* Removes what has no owner, unless `is_awaited` says that one will come. */
void instance_sweep(bool (*is_awaited)(u32 tag));

#endif
