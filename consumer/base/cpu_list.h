/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_BASE_CPU_LIST_H
#define RUBATO_BASE_CPU_LIST_H

#include <limits.h>

#include "consumer/base/error.h"

#define CPU_LIST_MAX 8192 /* the most that Linux can be built for */

/* Laid out like a cpu_set_t. */
struct cpu_list {
	unsigned int count;
	unsigned long bits[CPU_LIST_MAX / LONG_BIT];
};

static inline bool cpu_list_has(const struct cpu_list *list, unsigned int cpu)
{
	return cpu < CPU_LIST_MAX && (list->bits[cpu / LONG_BIT] >> (cpu % LONG_BIT) & 1);
}

static inline void cpu_list_add(struct cpu_list *list, unsigned int cpu)
{
	list->count += !cpu_list_has(list, cpu);
	list->bits[cpu / LONG_BIT] |= 1UL << (cpu % LONG_BIT);
}

/* Adds a list such as "0,2-5" or "0 2-5". Fails with a usage error. */
int cpu_list_parse(const char *text, struct cpu_list *list, struct error *error);
/* Adds the CPUs that a file of sysfs lists. One that is missing or empty lists none. */
void cpu_list_read(const char *path, struct cpu_list *list);

#endif
