/* SPDX-License-Identifier: MIT */
/* Copies the sound packets of a trace's one recording, between edges that count what is missing. */
#ifndef RUBATO_EXPORT_PACKETS_H
#define RUBATO_EXPORT_PACKETS_H

#include "consumer/present/export/export.h"

/* With a selection, only its events. The frequency channel is always copied whole. */
int export_packets(struct export_job *job, struct sink *sink, struct error *error);

#endif
