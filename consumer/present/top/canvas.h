/* SPDX-License-Identifier: MIT */
/*
 * Lines of text for a screen or a file. All that is drawn passes here, where it is cut to the width
 * and where nothing but printable characters gets through.
 */
#ifndef RUBATO_TOP_CANVAS_H
#define RUBATO_TOP_CANVAS_H

#include <stddef.h>

#include "consumer/base/error.h"

#define CANVAS_WIDTH_MAX 500

enum style {
	STYLE_PLAIN,
	STYLE_FAINT,
	STYLE_STRONG,
	STYLE_BUSY,
	STYLE_WARNING,
	STYLE_ALARM,
	STYLE_HEADING,
	STYLE_SORTED,
	STYLE_CHOSEN,
	STYLES
};

struct canvas {
	/* Each line is written from left to right, and lines in order. */
	void (*write)(struct canvas *canvas, enum style style, const char *text, size_t size);
	void (*end_line)(struct canvas *canvas);
	int width;
	int height; /* or INT_MAX */
	int x;
	int y; /* lines above 0 and from `height` on are not written */
};

/* In `width` columns, filled with spaces: on the right, or if it is negative, on the left. */
void canvas_cell(struct canvas *canvas, enum style style, int width, const char *text);
void canvas_put(struct canvas *canvas, enum style style, const char *text);
void canvas_printf(struct canvas *canvas, enum style style, const char *format, ...) PRINTF_LIKE(3);
/* Spaces up to the line's end. */
void canvas_fill(struct canvas *canvas, enum style style);
void canvas_end_line(struct canvas *canvas);
/* From here on in at most so many lines, each indented as the first. It ends the last. */
void canvas_wrap(struct canvas *canvas, enum style style, const char *text, int lines);

struct canvas_text {
	char text[256];
};

/* A name that a traced program chose, escaped as `print` does it. */
struct canvas_text canvas_name(const char *name);

#endif
