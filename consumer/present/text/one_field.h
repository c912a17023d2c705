/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_TEXT_ONE_FIELD_H
#define RUBATO_TEXT_ONE_FIELD_H

#include "consumer/base/text/outbuf.h"
#include "consumer/read/item/item.h"

/* The value of an integer, array or sequence, as an event's line has it. */
void one_field_write(struct outbuf *output, const struct rubato_item *event, u32 index, bool json);

#endif
