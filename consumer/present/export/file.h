/* SPDX-License-Identifier: MIT */
/* An export that is one file. It takes its name only once it is whole. */
#ifndef RUBATO_EXPORT_FILE_H
#define RUBATO_EXPORT_FILE_H

#include "consumer/base/text/outbuf.h"
#include "consumer/present/export/export.h"

/* Starts zeroed, under CLEANUP(export_file). */
struct export_file {
	struct outbuf output;
	const struct export_job *job;
	char *temporary;
	bool opened;
};

/* `is_earlier` tells from a file's start whether --force may replace it. If NULL, it may any. */
int export_file_open(struct export_file *file, const struct export_job *job,
		     bool (*is_earlier)(const char *head, size_t size), struct error *error);
/* Tells the first failure to write. */
int export_file_check(const struct export_file *file, struct error *error);
int export_file_finish(struct export_file *file, struct error *error);
void cleanup_export_file(struct export_file *file);

#endif
