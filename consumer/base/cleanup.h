/* SPDX-License-Identifier: MIT */
/* Scope cleanup: `CLEANUP(free) char *text = NULL;` and, to keep it, `*out = TAKE(text);`. */
#ifndef RUBATO_BASE_CLEANUP_H
#define RUBATO_BASE_CLEANUP_H

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define CLEANUP(destructor) __attribute__((__cleanup__(cleanup_##destructor)))

/* Stands beside a destructor's declaration, to make it usable with CLEANUP. */
#define DEFINE_CLEANUP(type, destructor)                       \
	static inline void cleanup_##destructor(type *pointer) \
	{                                                      \
		if (*pointer)                                  \
			destructor(*pointer);                  \
	}

#define TAKE(pointer)                                \
	({                                           \
		__typeof__(pointer) taken = pointer; \
		(pointer) = NULL;                    \
		taken;                               \
	})

#define TAKE_FD(fd)               \
	({                        \
		int taken = (fd); \
		(fd) = -1;        \
		taken;            \
	})

static inline void cleanup_free(void *pointer)
{
	free(*(void **)pointer);
}

static inline void cleanup_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

DEFINE_CLEANUP(FILE *, fclose)
DEFINE_CLEANUP(DIR *, closedir)

#endif
