/* SPDX-License-Identifier: MIT */
/* The data of what the page draws: the members "timeline" and "flame". */
#ifndef RUBATO_PAGE_DRAWING_H
#define RUBATO_PAGE_DRAWING_H

#include "consumer/present/page/data.h"
#include "consumer/present/page/timeline.h"

/* The selector chooses the tasks that get a row, besides those that the findings name. */
int drawing_put_timeline(struct data *data, const struct timeline *timeline);
int drawing_put_flame(struct data *data, const struct timeline *timeline);

#endif
