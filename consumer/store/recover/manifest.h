/* SPDX-License-Identifier: MIT */
/* Reads the manifest of common/reserved.h from its two copies. */
#ifndef RUBATO_RECOVER_MANIFEST_H
#define RUBATO_RECOVER_MANIFEST_H

#include "common/reserved.h"

/* Whether these are the first bytes of a copy, perhaps with a few bits flipped. */
bool manifest_recognise(const void *start);

/*
 * The caller frees the manifest, which its rings and schema follow. *flawed is set if either
 * copy, or the fill beside it, is not as it was written.
 * ENOENT: there is none. EBADMSG: it is beyond mending. EPROTONOSUPPORT: it is of a newer version.
 */
int manifest_read(const u8 *image, size_t size, struct rubato_manifest **manifest, bool *flawed);

bool is_fill(const u8 *bytes, size_t size);

#endif
