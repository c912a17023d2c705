/* SPDX-License-Identifier: MIT */
/* A dump named on the command line. */
#ifndef RUBATO_READ_DUMP_FILE_H
#define RUBATO_READ_DUMP_FILE_H

#include "consumer/read/dump/dump.h"

struct dump_file {
	int fd;
	struct dump *dump;
};

/* "-" is standard input, if that is a file. */
int dump_file_open(struct dump_file *file, const char *path, struct error *error);
void dump_file_close(struct dump_file *file);
#define cleanup_dump_file_close dump_file_close

#endif
