/* SPDX-License-Identifier: MIT */
/* A mark as the device takes it. */
#ifndef RUBATO_RECORDER_MARK_H
#define RUBATO_RECORDER_MARK_H

#include "common/abi.h"
#include "common/payload.h"
#include "consumer/base/error.h"

struct mark {
	char bytes[RUBATO_MARK_MAX + 1];
};

/* Joins the words, which end with NULL. `kind` is RUBATO_MARK_POINT, _BEGIN or _END. */
int mark_compose(int kind, const char *const *words, struct mark *mark, struct error *error);
int mark_write(int fd, const struct mark *mark, struct error *error);
/* Into every trace of either recorder. */
int mark_write_everywhere(const struct mark *mark, struct error *error);

#endif
