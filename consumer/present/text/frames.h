/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_TEXT_FRAMES_H
#define RUBATO_TEXT_FRAMES_H

#include "consumer/present/text/printer.h"
#include "consumer/read/item/stack.h"

/*
 * Adds an event's stack to its line: as a line for each frame, as ` stack=a<b` in a CSV cell, or,
 * after closing the JSON object that is open, as the key "stack". Returns how many frames it has.
 */
int frames_put(struct outbuf *output, enum printer_format format, const struct rubato_item *event);

/* "name+0x10", or the address. It takes FRAMES_SYMBOL_SIZE bytes at most. */
#define FRAMES_SYMBOL_SIZE 2048
char *frames_put_symbol(char *to, const struct rubato_item *event, u64 address);
/* The same without an offset. */
char *frames_put_function(char *to, const struct rubato_item *event, u64 address);

#endif
