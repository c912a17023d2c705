/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_EXPORT_GATHERED_H
#define RUBATO_EXPORT_GATHERED_H

#include "consumer/format/sink.h"
#include "consumer/present/export/export.h"

/* Stores the sound and selected ones among the programs' spans and counters, in new pieces. */
int export_gathered(const struct export_job *job, struct sink *sink, struct error *error);

#endif
