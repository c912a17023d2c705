/* SPDX-License-Identifier: MIT */
/* Bytes that someone else chose, as UTF-8 that can only ever be text. None of these adds quotes. */
#ifndef RUBATO_TEXT_ESCAPE_H
#define RUBATO_TEXT_ESCAPE_H

#include <stddef.h>

#define ESCAPE_GROWTH 6 /* the most bytes that one becomes */

/*
 * For a terminal: \n, \t, \", \\, and \xNN for each byte of other controls, of marks that reorder
 * text and of invalid UTF-8. The bytes can be told from the result.
 */
char *escape_text(char *to, const void *bytes, size_t size);
/* For whole lines on a terminal: the same, but line ends, tabs, quotes and backslashes stay. */
char *escape_lines(char *to, const void *bytes, size_t size);
/* For a JSON string. Each byte of invalid UTF-8 becomes U+FFFD. */
char *escape_json(char *to, const void *bytes, size_t size);
/* The same for JSON that only Rubato reads back, in which those bytes stay as they are. */
char *escape_stored_json(char *to, const void *bytes, size_t size);
/* For a quoted CSV cell: as for a terminal, but with quotes doubled, and ' before a formula. */
char *escape_csv(char *to, const void *bytes, size_t size);

/* The first byte of `text` that is invalid UTF-8, or NULL. */
char *escape_find_invalid(const char *text);

#endif
