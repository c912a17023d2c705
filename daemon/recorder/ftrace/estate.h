/* SPDX-License-Identifier: MIT */
/*
 * What a named trace keeps outside its process, for the next one to take over: a folder in /run
 * with its rings and its notes. Functions return a negative errno.
 */
#ifndef RUBATO_FTRACE_ESTATE_H
#define RUBATO_FTRACE_ESTATE_H

#include "common/abi.h"

/* Both return a descriptor of the folder. */
int estate_create(u32 tag);
int estate_open(u32 tag);
void estate_remove(u32 tag);

/* With a name, the trace outlives its owner; with NULL it no longer does. */
void estate_publish(int estate, const char *name);
bool estate_is_published(u32 tag);
/* Those that are published. ENOENT ends the list. */
int estate_list(u32 index, u32 *tag, char name[RUBATO_NAME_SIZE]);
int estate_find(const char *name, u32 *tag);
/* Removes those for which `is_alive` is false. */
void estate_sweep(bool (*is_alive)(u32 tag));

/* Replaces a file at once. */
int estate_write(int estate, const char *file, const void *data, size_t size);

/* Zeroes, or what the file holds. With no estate, -1, the memory is the process's own. */
int estate_map(int estate, const char *file, size_t size, void **memory);

#endif
