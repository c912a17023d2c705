/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_LTTNG_METADATA_H
#define RUBATO_LTTNG_METADATA_H

#include <stdbool.h>

/*
 * The text of this folder's metadata, made safe for libbabeltrace2, for the caller to free. If its
 * packets are cut or damaged, it has the whole declarations before that place.
 */
int metadata_read(int folder, char **text, bool *is_whole);

#endif
