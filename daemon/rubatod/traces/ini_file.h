/* SPDX-License-Identifier: MIT */
/* An INI file as editors save it, read with inih. */
#ifndef RUBATO_TRACES_INI_FILE_H
#define RUBATO_TRACES_INI_FILE_H

#include "consumer/base/error.h"

struct ini_file {
	int (*section)(struct ini_file *file, const char *name, struct error *error);
	int (*key)(struct ini_file *file, const char *key, const char *value, struct error *error);
	int line; /* the one being read, and afterwards the one at fault; 0 for none */
};

/* Stops at the first fault. */
int ini_file_read(const char *path, struct ini_file *file, struct error *error);

#endif
