/* SPDX-License-Identifier: MIT */
/* The text of a trace_printk(), whose record has the address of its format, and its arguments. */
#ifndef RUBATO_DAT_PRINTK_H
#define RUBATO_DAT_PRINTK_H

#include "consumer/read/import/dat/kallsyms.h"

#define PRINTK_TEXT_SIZE 4096

/*
 * `format` is escaped as in printk_formats. With no `arguments` it is plain text. From a conversion
 * that has no argument on, the format is given as it is. Returns the length, less a last newline.
 */
size_t printk_render(const char *format, struct dat_cursor *arguments, struct kallsyms *kallsyms,
		     char text[PRINTK_TEXT_SIZE]);

#endif
