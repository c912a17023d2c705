/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_SEARCH_EVENT_MATCH_H
#define RUBATO_SEARCH_EVENT_MATCH_H

#include "consumer/read/item/item.h"
#include "consumer/read/scan/scanner.h"

/*
 * Whether a field of the event, or of a record attached to it, holds one of the needles: a string
 * as part of its text, or a value as the whole of an integer of any size, in an array too.
 */
bool event_holds(const struct rubato_item *event, const struct needle *needles, size_t count);

#endif
