// SPDX-License-Identifier: MIT
#include "consumer/present/top/canvas.h"

#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>
#include <wchar.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/text/escape.h"

#define ELLIPSIS "..."
#define CHARACTER_MAX 4 /* bytes */

struct fitted {
	char text[CHARACTER_MAX * CANVAS_WIDTH_MAX];
	size_t size;
	int columns;
	const char *rest; /* what did not fit */
};

/* Returns its columns, or 0 if the terminal would not show it as a character of its own. */
static int measure(const char *text, size_t *size)
{
	mbstate_t state = { 0 };
	wchar_t character;

	*size = mbrtowc(&character, text, strnlen(text, CHARACTER_MAX), &state);
	if (*size <= CHARACTER_MAX)
		return MAX(wcwidth(character), 0);
	*size = 1;
	return 0;
}

static void fit(struct fitted *fitted, const char *text, int room)
{
	fitted->size = fitted->columns = 0;
	while (*text) {
		size_t size = 1;
		int columns = *text >= ' ' && *text <= '~' ? 1 : measure(text, &size);

		if (fitted->columns + MAX(columns, 1) > room)
			break;
		if (columns && size > 1) {
			memcpy(fitted->text + fitted->size, text, size);
			fitted->size += size;
		} else {
			fitted->text[fitted->size++] = columns ? *text : '?';
		}
		fitted->columns += MAX(columns, 1);
		text += size;
	}
	fitted->rest = text;
}

static bool is_shown(const struct canvas *canvas)
{
	return canvas->y >= 0 && canvas->y < canvas->height;
}

static void emit(struct canvas *canvas, enum style style, const char *text, size_t size,
		 int columns)
{
	if (size && is_shown(canvas))
		canvas->write(canvas, style, text, size);
	canvas->x += columns;
}

static int room_of(const struct canvas *canvas)
{
	return MIN(canvas->width, CANVAS_WIDTH_MAX) - canvas->x;
}

static void pad(struct canvas *canvas, enum style style, int columns)
{
	char spaces[CANVAS_WIDTH_MAX];

	columns = MIN(columns, room_of(canvas));
	if (columns <= 0)
		return;
	memset(spaces, ' ', columns);
	emit(canvas, style, spaces, columns, columns);
}

void canvas_put(struct canvas *canvas, enum style style, const char *text)
{
	struct fitted fitted;

	fit(&fitted, text, room_of(canvas));
	emit(canvas, style, fitted.text, fitted.size, fitted.columns);
}

void canvas_cell(struct canvas *canvas, enum style style, int width, const char *text)
{
	int end = canvas->x + abs(width);
	struct fitted fitted;

	fit(&fitted, text, MIN(abs(width), room_of(canvas)));
	/* A figure that is cut would be another figure. */
	if (width < 0 && (*fitted.rest || -width > room_of(canvas)))
		fitted.size = fitted.columns = 0;
	if (width < 0)
		pad(canvas, style, -width - fitted.columns);
	emit(canvas, style, fitted.text, fitted.size, fitted.columns);
	pad(canvas, style, end - canvas->x);
}

void canvas_printf(struct canvas *canvas, enum style style, const char *format, ...)
{
	char text[CHARACTER_MAX * CANVAS_WIDTH_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	canvas_put(canvas, style, text);
}

void canvas_fill(struct canvas *canvas, enum style style)
{
	pad(canvas, style, room_of(canvas));
}

void canvas_end_line(struct canvas *canvas)
{
	if (is_shown(canvas))
		canvas->end_line(canvas);
	canvas->x = 0;
	canvas->y++;
}

/* Returns what is left for the next line. */
static const char *put_words(struct canvas *canvas, enum style style, const char *text,
			     bool is_last)
{
	const char *end, *space;
	struct fitted fitted;
	char line[sizeof(fitted.text) + 1];

	fit(&fitted, text, room_of(canvas));
	if (*fitted.rest && is_last)
		fit(&fitted, text, room_of(canvas) - (int)strlen(ELLIPSIS));
	end = fitted.rest;
	space = *end ? memrchr(text, ' ', end - text + 1) : NULL;
	end = space ?: end;
	snprintf(line, sizeof(line), "%.*s", (int)(end - text), text);
	canvas_put(canvas, style, line);
	if (*end && is_last)
		canvas_put(canvas, style, ELLIPSIS);
	/* With no room at all, there is no getting on. */
	return end == text && !space ? "" : end + strspn(end, " ");
}

void canvas_wrap(struct canvas *canvas, enum style style, const char *text, int lines)
{
	CLEANUP(free) char *escaped = malloc(ESCAPE_GROWTH * strlen(text) + 1);
	int indent = canvas->x;

	if (escaped) {
		*escape_lines(escaped, text, strlen(text)) = '\0';
		text = escaped;
	}
	do {
		pad(canvas, STYLE_PLAIN, indent - canvas->x);
		text = put_words(canvas, style, text, lines <= 1);
		canvas_end_line(canvas);
	} while (*text && --lines > 0);
}

struct canvas_text canvas_name(const char *name)
{
	struct canvas_text shown;
	char escaped[ESCAPE_GROWTH * sizeof(shown.text)];

	*escape_text(escaped, name, strnlen(name, sizeof(shown.text) - 1)) = '\0';
	*stpncpy(shown.text, escaped, strnlen(escaped, sizeof(shown.text) - 1)) = '\0';
	return shown;
}
