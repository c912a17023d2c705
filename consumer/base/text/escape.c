// SPDX-License-Identifier: MIT
#include "consumer/base/text/escape.h"

#include "consumer/base/text/outbuf.h"

enum target {
	TARGET_TEXT,
	TARGET_LINES,
	TARGET_JSON,
	TARGET_STORED_JSON,
	TARGET_CSV
};

/* Returns the length of the character, or 0 if it is invalid. mbrtowc() would need a locale. */
static size_t decode(const u8 *from, size_t size, u32 *code)
{
	static const u32 least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = *from >= 0xf0 ? 4 : *from >= 0xe0 ? 3 : 2;

	*code = *from;
	if (*from < 0x80)
		return 1;
	if (*from < 0xc2 || *from > 0xf4 || length > size)
		return 0;
	*code &= 0x7f >> length;
	for (size_t i = 1; i < length; i++) {
		if ((from[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (from[i] & 0x3f);
	}
	if (*code < least[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return length;
}

/* Controls, the line and paragraph separators, and the marks that set the direction of text. */
static bool is_control(u32 code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x61c || code == 0x200e ||
	       code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

static char *put_byte(char *to, u8 byte)
{
	*to++ = "0123456789abcdef"[byte >> 4];
	*to++ = "0123456789abcdef"[byte & 15];
	return to;
}

static char *put_special(char *to, const u8 *from, size_t length, u32 code, enum target target)
{
	if (target == TARGET_LINES && *from && strchr("\n\t\"\\", *from))
		return put_bytes(to, from, 1);
	if (*from == '"')
		return target == TARGET_CSV ? put_literal(to, "\"\"") : put_literal(to, "\\\"");
	if (*from == '\\')
		return put_literal(to, "\\\\");
	if (*from == '\n')
		return put_literal(to, "\\n");
	if (*from == '\t')
		return put_literal(to, "\\t");
	if (length && !is_control(code))
		return put_bytes(to, from, length);
	if (target == TARGET_STORED_JSON && !length)
		return put_bytes(to, from, 1);
	if (target == TARGET_JSON || target == TARGET_STORED_JSON) {
		code = length ? code : 0xfffd;
		return put_byte(put_byte(put_literal(to, "\\u"), code >> 8), code);
	}
	for (size_t i = 0; i < (length ?: 1); i++)
		to = put_byte(put_literal(to, "\\x"), from[i]);
	return to;
}

/* Whether each of eight bytes is printable ASCII, and neither a quote nor a backslash. */
static bool is_plain(u64 word)
{
	const u64 ones = 0x0101010101010101;
	u64 too_low = word - ' ' * ones, too_high = word | (word + ones);
	u64 quotes = (word ^ '"' * ones) - ones, backslashes = (word ^ '\\' * ones) - ones;

	return !((too_low | too_high | quotes | backslashes) & 0x80 * ones);
}

/* Copies by words, of which the last may overlap the one before. False if any is not plain. */
static bool copy_plain(char *to, const u8 *from, size_t size)
{
	u64 word;

	if (size < sizeof(word))
		return false;
	for (size_t at = 0; at < size - sizeof(word); at += sizeof(word)) {
		memcpy(&word, from + at, sizeof(word));
		if (!is_plain(word))
			return false;
		memcpy(to + at, &word, sizeof(word));
	}
	memcpy(&word, from + size - sizeof(word), sizeof(word));
	memcpy(to + size - sizeof(word), &word, sizeof(word));
	return is_plain(word);
}

static char *escape(char *to, const u8 *from, size_t size, enum target target)
{
	if (copy_plain(to, from, size))
		return to + size;
	for (const u8 *end = from + size; from < end;) {
		size_t length;
		u32 code;

		if (likely(*from >= ' ' && *from <= '~' && *from != '"' && *from != '\\')) {
			*to++ = *from++;
			continue;
		}
		length = decode(from, end - from, &code);
		to = put_special(to, from, length, code, target);
		from += length ?: 1;
	}
	return to;
}

char *escape_text(char *to, const void *bytes, size_t size)
{
	return escape(to, bytes, size, TARGET_TEXT);
}

char *escape_lines(char *to, const void *bytes, size_t size)
{
	return escape(to, bytes, size, TARGET_LINES);
}

char *escape_json(char *to, const void *bytes, size_t size)
{
	return escape(to, bytes, size, TARGET_JSON);
}

char *escape_stored_json(char *to, const void *bytes, size_t size)
{
	return escape(to, bytes, size, TARGET_STORED_JSON);
}

char *escape_csv(char *to, const void *bytes, size_t size)
{
	const u8 *from = bytes;

	/* Spreadsheets may drop leading spaces before they look for a formula. */
	if (size && *from && strchr("=+-@ ", *from))
		*to++ = '\'';
	return escape(to, from, size, TARGET_CSV);
}

char *escape_find_invalid(const char *text)
{
	for (size_t left = strlen(text), length; left; left -= length, text += length) {
		length = decode((const u8 *)text, left, &(u32){ 0 });
		if (!length)
			return (char *)text;
	}
	return NULL;
}
