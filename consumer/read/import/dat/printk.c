// SPDX-License-Identifier: MIT
/* The kernel packs the arguments: numbers aligned to their size or to four bytes, strings inline. */
#include "consumer/read/import/dat/printk.h"

#include <ctype.h>
#include <stdarg.h>
#include <sys/param.h>

#define FLAGS "-+ #0"

struct rendering {
	struct dat_cursor *arguments;
	struct kallsyms *kallsyms;
	char *text;
	size_t length;
};

struct conversion {
	char flags[sizeof(FLAGS)];
	int width;
	int precision; /* or -1 */
	size_t size;
};

static void add(struct rendering *rendering, const char *format, ...)
{
	size_t room = PRINTK_TEXT_SIZE - rendering->length;
	va_list values;
	int length;

	if (rendering->arguments && rendering->arguments->failed)
		return;
	va_start(values, format);
	length = vsnprintf(rendering->text + rendering->length, room, format, values);
	va_end(values);
	rendering->length += MIN((size_t)MAX(length, 0), room - 1);
}

static u64 take_number(struct dat_cursor *arguments, size_t size)
{
	arguments->at = roundup(arguments->at, MIN(size, sizeof(u32)));
	return dat_take_number(arguments, size);
}

/* NULL if no string ends within the record. */
static const char *next_string(const struct dat_cursor *arguments)
{
	const char *text = (const char *)arguments->memory + MIN(arguments->at, arguments->end);

	return arguments->at < arguments->end &&
			       memchr(text, '\0', arguments->end - arguments->at) ?
		       text :
		       NULL;
}

static int take_count(const char **format, struct dat_cursor *arguments)
{
	long count;

	if (**format == '*') {
		++*format;
		count = (s32)take_number(arguments, sizeof(s32));
	} else {
		count = isdigit((u8) * *format) ? strtol(*format, (char **)format, 10) : 0;
	}
	return MAX(MIN(count, PRINTK_TEXT_SIZE), -PRINTK_TEXT_SIZE);
}

/* Leaves the format at the conversion's letter. */
static struct conversion take_conversion(const char **format, struct dat_cursor *arguments,
					 size_t word)
{
	struct conversion conversion = { .precision = -1, .size = sizeof(u32) };
	size_t flags = strspn(*format, FLAGS), qualifiers;

	memcpy(conversion.flags, *format, MIN(flags, strlen(FLAGS)));
	*format += flags;
	conversion.width = take_count(format, arguments);
	if (**format == '.') {
		++*format;
		conversion.precision = take_count(format, arguments);
	}
	qualifiers = strspn(*format, "hlLzZt");
	if (qualifiers && **format == 'h')
		conversion.size = qualifiers > 1 ? sizeof(u8) : sizeof(u16);
	else if (qualifiers)
		conversion.size = qualifiers > 1 || **format == 'L' ? sizeof(u64) : word;
	*format += qualifiers;
	return conversion;
}

static void add_number(struct rendering *rendering, const struct conversion *conversion,
		       char letter)
{
	u64 value = take_number(rendering->arguments, conversion->size);
	int spare = 64 - 8 * conversion->size;
	char format[sizeof("%" FLAGS "*.*llx")];

	if (letter == 'd' || letter == 'i')
		value = (s64)(value << spare) >> spare;
	snprintf(format, sizeof(format), "%%%s*.*ll%c", conversion->flags, letter);
	add(rendering, format, conversion->width, conversion->precision, value);
}

static void add_padded(struct rendering *rendering, const struct conversion *conversion,
		       const char *text)
{
	add(rendering, strchr(conversion->flags, '-') ? "%-*.*s" : "%*.*s", conversion->width,
	    conversion->precision, text);
}

static void add_string(struct rendering *rendering, const struct conversion *conversion)
{
	const char *text = next_string(rendering->arguments);

	if (!text) {
		rendering->arguments->failed = true;
		return;
	}
	add_padded(rendering, conversion, text);
	dat_skip(rendering->arguments, strlen(text) + 1);
}

static bool is_printable(const char *text)
{
	while (text && isprint((u8)*text))
		text++;
	return text && !*text;
}

/* Since Linux 4.16, what a pointer such as %pM points to is stored as text. */
static void add_pointer(struct rendering *rendering, const char *suffix)
{
	size_t word = rendering->kallsyms->file->word;
	bool is_function = *suffix && strchr("sSfF", *suffix) && suffix[1] != 'w';
	const struct kallsym *symbol;
	u64 address;

	if (isalnum((u8)*suffix) && !is_function && !strchr("xKe", *suffix) &&
	    is_printable(next_string(rendering->arguments))) {
		add_string(rendering, &(struct conversion){ .precision = -1 });
		return;
	}
	address = take_number(rendering->arguments, word);
	symbol = is_function ? kallsyms_use(rendering->kallsyms, address) : NULL;
	if (!symbol)
		add(rendering, "%#llx", address);
	else if (islower((u8)*suffix))
		add(rendering, "%s", symbol->name);
	else
		add(rendering, "%s+%#llx", symbol->name, address - symbol->start);
}

/* `format` is just past the '%'. Returns what follows the conversion, or NULL if it has failed. */
static const char *convert(struct rendering *rendering, const char *format)
{
	struct dat_cursor *arguments = rendering->arguments;
	const struct conversion conversion = take_conversion(&format, arguments,
							     rendering->kallsyms->file->word);
	char letter = *format++;

	if (letter == '%') {
		add(rendering, "%%");
	} else if (letter == 'c') {
		add_padded(rendering, &conversion,
			   (char[]){ (char)take_number(arguments, 1), '\0' });
	} else if (letter == 's') {
		add_string(rendering, &conversion);
	} else if (letter == 'p') {
		add_pointer(rendering, format);
		while (isalnum((u8)*format))
			format++;
	} else if (letter && strchr("diouxX", letter)) {
		add_number(rendering, &conversion, letter);
	} else {
		return NULL;
	}
	return arguments->failed ? NULL : format;
}

static char take_character(const char **format)
{
	char character = *(*format)++;

	if (character != '\\' || !**format || !strchr("nt\"", **format))
		return character;
	character = *(*format)++;
	if (character == '"')
		return character;
	return character == 'n' ? '\n' : '\t';
}

size_t printk_render(const char *format, struct dat_cursor *arguments, struct kallsyms *kallsyms,
		     char text[PRINTK_TEXT_SIZE])
{
	struct rendering rendering = { arguments, kallsyms, text };

	while (*format && rendering.length < PRINTK_TEXT_SIZE - 1) {
		const char *rest;

		if (*format != '%' || !rendering.arguments) {
			text[rendering.length++] = take_character(&format);
			continue;
		}
		rest = convert(&rendering, format + 1);
		if (rest)
			format = rest;
		else
			rendering.arguments = NULL;
	}
	if (rendering.length && text[rendering.length - 1] == '\n')
		rendering.length--;
	text[rendering.length] = '\0';
	return rendering.length;
}
