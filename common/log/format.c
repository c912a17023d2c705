// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/errno.h>

#include "common/log/format.h"

#define NUMBER_MAX 0x7fffffff

struct parser {
	struct rubato_format_cursor *cursor;
	const char *at;
	bool unsupported;
};

static int parse_number(struct parser *parser)
{
	u64 number = 0;

	for (; *parser->at >= '0' && *parser->at <= '9'; parser->at++) {
		number = number * 10 + (*parser->at - '0');
		if (number > NUMBER_MAX) {
			parser->unsupported = true;
			number = NUMBER_MAX;
		}
	}
	return number;
}

/* Returns the N of "N$", or 0 if none stands here. */
static int parse_position(struct parser *parser)
{
	const char *start = parser->at;
	int position = parse_number(parser);

	if (position && *parser->at == '$') {
		parser->at++;
		return position;
	}
	parser->at = start;
	return 0;
}

static int take_argument(struct parser *parser, int position)
{
	struct rubato_format_cursor *cursor = parser->cursor;
	int argument = position ? position - 1 : cursor->next_argument++;

	if (position)
		cursor->positional = true;
	if (argument >= RUBATO_FORMAT_ARGUMENTS || (cursor->positional && cursor->next_argument))
		parser->unsupported = true;
	return argument;
}

static u8 parse_flags(struct parser *parser)
{
	u8 flags = 0;

	for (;; parser->at++) {
		char letter = *parser->at;
		const char *all = RUBATO_FORMAT_FLAGS;
		const char *flag = letter && letter <= '0' ? strchr(all, letter) : NULL;

		if (flag)
			flags |= 1U << (flag - all);
		else if (letter == '\'' || letter == 'I')
			parser->unsupported = true;
		else
			return flags;
	}
}

static void parse_amount(struct parser *parser, int *amount, int *argument)
{
	if (*parser->at == '*') {
		parser->at++;
		*argument = take_argument(parser, parse_position(parser));
	} else {
		*amount = parse_number(parser);
	}
}

/* Returns the type of an integer with this length modifier. */
static u8 parse_length(struct parser *parser, u8 *shorts)
{
	switch (*parser->at++) {
	case 'h':
		*shorts = *parser->at == 'h' ? 2 : 1;
		parser->at += *shorts - 1;
		return RUBATO_FORMAT_INT;
	case 'l':
		if (*parser->at != 'l')
			return RUBATO_FORMAT_LONG;
		parser->at++;
		return RUBATO_FORMAT_LONG_LONG;
	case 'L':
	case 'q':
	case 'j':
		return RUBATO_FORMAT_LONG_LONG;
	case 'z':
	case 'Z':
	case 't':
		return RUBATO_FORMAT_LONG;
	default:
		parser->at--;
		return RUBATO_FORMAT_INT;
	}
}

/* Returns the argument's type, or -EINVAL. */
static int parse_type(struct parser *parser, struct rubato_conversion *conversion)
{
	const char *modifier = parser->at;
	u8 integer = parse_length(parser, &conversion->shorts);
	size_t modifiers = parser->at - modifier;

	conversion->letter = *parser->at;
	switch (conversion->letter) {
	case 'd':
	case 'i':
	case 'o':
	case 'u':
	case 'x':
	case 'X':
		return integer;
	case 'a':
	case 'A':
	case 'e':
	case 'E':
	case 'f':
	case 'F':
	case 'g':
	case 'G':
		if (*modifier == 'L')
			return RUBATO_FORMAT_LONG_DOUBLE;
		return modifiers == (*modifier == 'l') ? RUBATO_FORMAT_DOUBLE : -EINVAL;
	case 'c':
		return modifiers ? -EINVAL : RUBATO_FORMAT_INT;
	case 's':
		return modifiers ? -EINVAL : RUBATO_FORMAT_STRING;
	case 'p':
		return modifiers ? -EINVAL : RUBATO_FORMAT_POINTER;
	case 'm':
		if (modifiers || conversion->flags & RUBATO_FORMAT_ALTERNATE)
			return -EINVAL;
		return RUBATO_FORMAT_NONE;
	case '%':
		return parser->at == conversion->start + 1 ? RUBATO_FORMAT_NONE : -EINVAL;
	default:
		return -EINVAL;
	}
}

int rubato_format_next(struct rubato_format_cursor *cursor, struct rubato_conversion *conversion)
{
	const char *start = strchr(cursor->at, '%');
	struct parser parser = { .cursor = cursor };
	int position, type;

	if (!start)
		return 0;
	*conversion = (struct rubato_conversion){
		.start = start,
		.precision = -1,
		.argument = -1,
		.width_argument = -1,
		.precision_argument = -1,
	};
	parser.at = start + 1;
	position = parse_position(&parser);
	conversion->flags = parse_flags(&parser);
	parse_amount(&parser, &conversion->width, &conversion->width_argument);
	if (*parser.at == '.') {
		parser.at++;
		parse_amount(&parser, &conversion->precision, &conversion->precision_argument);
	}
	type = parse_type(&parser, conversion);
	if (type > 0) {
		conversion->type = type;
		conversion->argument = take_argument(&parser, position);
	} else if (type < 0 || position) {
		parser.unsupported = true;
	}
	conversion->end = parser.at + (conversion->letter != '\0');
	cursor->at = conversion->end;
	if (conversion->letter == 'n')
		return -EPERM;
	return parser.unsupported ? -EINVAL : 1;
}

static bool note_type(struct rubato_signature *signature, int argument, u8 type)
{
	if (argument < 0)
		return true;
	if (signature->types[argument] && signature->types[argument] != type)
		return false;
	signature->types[argument] = type;
	if (argument >= signature->count)
		signature->count = argument + 1;
	return true;
}

int rubato_format_signature(const char *format, struct rubato_signature *signature)
{
	struct rubato_format_cursor cursor = { .at = format };
	struct rubato_conversion found;
	bool supported = true;
	int result;

	memset(signature, 0, sizeof(*signature));
	while ((result = rubato_format_next(&cursor, &found))) {
		if (result == -EPERM)
			return result;
		if (result < 0 || !note_type(signature, found.argument, found.type) ||
		    !note_type(signature, found.width_argument, RUBATO_FORMAT_INT) ||
		    !note_type(signature, found.precision_argument, RUBATO_FORMAT_INT))
			supported = false;
		signature->uses_errno |= found.letter == 'm';
		signature->has_pointers |= found.letter == 'p';
		signature->has_floats |= found.type >= RUBATO_FORMAT_DOUBLE;
		if (found.letter == 's' && (found.precision >= 0 || found.precision_argument >= 0))
			signature->limits_strings = true;
	}
	/* Nothing tells the type of an argument that positions leave out. */
	if (!supported || memchr(signature->types, RUBATO_FORMAT_NONE, signature->count))
		return -EINVAL;
	return 0;
}

size_t rubato_format_string_limit(const char *format, int argument, const int *integers)
{
	struct rubato_format_cursor cursor = { .at = format };
	struct rubato_conversion found;
	int limit = 0;

	while (rubato_format_next(&cursor, &found) > 0) {
		if (found.argument != argument)
			continue;
		if (found.precision_argument >= 0)
			found.precision = integers[found.precision_argument];
		if (found.precision < 0)
			return NUMBER_MAX;
		if (found.precision > limit)
			limit = found.precision;
	}
	return limit;
}
