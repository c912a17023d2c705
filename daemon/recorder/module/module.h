/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_MODULE_MODULE_H
#define RUBATO_MODULE_MODULE_H

#include "consumer/base/request.h"

/*
 * Returns a new, unbound descriptor of the device. Loads the module if it is installed, and checks
 * that it speaks our ABI. `info` may be NULL.
 */
int module_open(struct rubato_module_info *info, struct error *error);
/* The same, but a failure says only what went wrong, without looking for the cause behind it. */
int module_try_open(struct rubato_module_info *info, struct error *error);

/* Fails if these tools cannot work with that module at all. Other versions mix. */
int module_check_version(const struct rubato_module_info *info, struct error *error);
/* Adds the remedy to a failure that comes of asking an older module for something new. */
void module_explain_refusal(int module, struct error *error);

#endif
