/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_FLAT_INPUT_H
#define RUBATO_FLAT_INPUT_H

#include "consumer/base/error.h"

/*
 * Returns a descriptor of a regular file with the bytes of `path`, which may be "-". Those of a
 * pipe are copied, as they are, into a temporary file that has no name.
 */
int flat_input_open(const char *path, const char *name, struct error *error);

#endif
