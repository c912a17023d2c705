/* SPDX-License-Identifier: MIT */
/* What a fuzz target defines, and the forms in which it can take its input. */
#ifndef RUBATO_TESTS_FUZZ_H
#define RUBATO_TESTS_FUZZ_H

#include <sys/mman.h>

#include "common/types.h"
#include "consumer/base/cleanup.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

/* An open file with these bytes. */
static inline int fuzz_file(const u8 *data, size_t size)
{
	int fd = memfd_create("input", 0);

	if (fd < 0 || pwrite(fd, data, size, 0) != size)
		abort();
	return fd;
}

/* The bytes up to the first NUL, for the caller to free. */
static inline char *fuzz_text(const u8 *data, size_t size)
{
	char *text = strndup((const char *)data, size);

	if (!text)
		abort();
	return text;
}

#endif
