/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_LTTNG_MERGE_H
#define RUBATO_LTTNG_MERGE_H

#include "consumer/read/import/import.h"

/* Imports the trace whose metadata is in this folder. */
int lttng_merge(struct import *import, const char *folder, struct error *error);

#endif
