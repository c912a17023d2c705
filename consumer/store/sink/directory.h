/* SPDX-License-Identifier: MIT */
/* The sink that writes a folder of plain CTF. */
#ifndef RUBATO_SINK_DIRECTORY_H
#define RUBATO_SINK_DIRECTORY_H

#include "consumer/store/sink/folder.h"

/* Uses a copy of the descriptor `folder`. If durable, put and finish wait for the disk. */
int directory_sink_new(int folder, const char *path, const struct folder_owner *owner, bool durable,
		       struct sink **sink, struct error *error);

/* The sink's own descriptor of its folder. */
int directory_sink_folder(const struct sink *sink);

#endif
