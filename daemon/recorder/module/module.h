/* SPDX-License-Identifier: MIT */
/* Opens rubato.ko as a recorder. Outside daemon/recorder, only `rubato doctor` asks about it by name. */
#ifndef RUBATO_MODULE_MODULE_H
#define RUBATO_MODULE_MODULE_H

#include "daemon/recorder/recorder.h"

/* As recorder_open(), but a failure says only what went wrong, and not the cause behind it. */
int module_open(struct recorder **recorder, struct error *error);
/* Neither loads it. ENOENT: it is not loaded. */
int module_find(struct recorder **recorder);
int module_open_marks(void);
const struct rubato_module_info *module_info(const struct recorder *recorder);

/* Fails if these tools cannot work with that module at all. Other versions mix. */
int module_check_version(const struct rubato_module_info *info, struct error *error);
/* Adds the remedy to a failure that comes of asking an older module for something new. */
void module_explain_refusal(struct recorder *recorder, struct error *error);

#endif
