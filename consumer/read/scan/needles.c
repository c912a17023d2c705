// SPDX-License-Identifier: MIT
#include "consumer/read/scan/needles.h"

#include <ctype.h>
#include <stdint.h>
#include <strings.h>

#include "consumer/base/text/value.h"

#define SPACE " \t\r\n"
#define DIGITS "0123456789"

struct number {
	u64 bits;
	bool negative;
	bool wide; /* more than 32 bits, by its value or by its hexadecimal digits */
};

static bool is_blank(const char *text)
{
	return !text[strspn(text, SPACE)];
}

/* Decimal or hexadecimal. The 0x may be left out where a letter shows it, as in an oops. */
static int parse_number(const char *text, struct number *number, struct error *error)
{
	const char *digits = text + strspn(text, SPACE);
	bool negative = *digits == '-', hex;
	size_t count;
	u64 value;

	digits += negative;
	hex = !strncasecmp(digits, "0x", 2);
	digits += 2 * hex;
	count = strspn(digits, DIGITS "abcdefABCDEF");
	if (!count || !is_blank(digits + count)) {
		error_usage(error, "'%s' is not a number", text);
		return error_remedy(error, "write it like 4096 or 0x1000");
	}
	hex |= strspn(digits, DIGITS) < count;
	if (!hex && count > 1 && *digits == '0') {
		error_usage(error, "'%s' could be decimal, octal or hexadecimal", text);
		return error_remedy(error, "start it with 0x, or leave out the leading zeros");
	}

	errno = 0;
	value = strtoull(digits, NULL, hex ? 16 : 10);
	if (errno || (negative && value > 1ULL << 63))
		return error_usage(error, "'%s' does not fit in 64 bits", text);
	number->bits = negative ? -value : value;
	number->negative = negative && value;
	number->wide = value > (negative ? 1U << 31 : UINT32_MAX) || (hex && count > 8);
	return 0;
}

static int check_width(const char *text, const struct number *number, u64 width,
		       struct error *error)
{
	if (width == 64 ||
	    !(number->negative ? ~number->bits >> (width - 1) : number->bits >> width))
		return 0;
	error_usage(error, "'%s' does not fit in %llu bits", text, width);
	return error_remedy(error, "give a larger --width");
}

int needle_parse_value(const char *text, const struct value_form *form, struct needle *needle,
		       struct error *error)
{
	struct number value, mask = { UINT64_MAX, .negative = true };
	u64 width = form->width;
	int ret;

	if (width && width != 8 && width != 16 && width != 32 && width != 64)
		return error_usage(error, "the width must be 8, 16, 32 or 64 bits, not %llu",
				   width);
	ret = parse_number(text, &value, error);
	if (!ret && form->mask)
		ret = parse_number(form->mask, &mask, error);
	if (ret)
		return ret;

	width = width ?: value.wide || mask.wide ? 64 : 32;
	ret = check_width(text, &value, width, error) ?:
							check_width(form->mask, &mask, width, error);
	if (ret)
		return ret;
	if (!mask.bits) {
		error_usage(error, "a mask of zero would match everything");
		return error_remedy(error, "set the bits that are to be compared");
	}
	*needle = (struct needle){
		.size = width / 8,
		.value = value.bits,
		.mask = mask.bits,
		.aligned = form->aligned,
	};
	return 0;
}

int needle_parse_string(const char *text, struct needle *needle, struct error *error)
{
	size_t size = strlen(text);

	if (!size || size > NEEDLE_SIZE_MAX)
		return error_usage(error, "a string must have 1 to %d bytes, not %zu",
				   NEEDLE_SIZE_MAX, size);
	*needle = (struct needle){ .text = text, .size = size };
	return 0;
}

/* A blank one stays as it is. */
static int parse_address(const char *text, u64 *address, struct error *error)
{
	struct number number;
	int ret;

	if (is_blank(text))
		return 0;
	ret = parse_number(text, &number, error);
	if (ret)
		return ret;
	if (number.negative)
		return error_usage(error, "'%s' is negative", text);
	*address = number.bits;
	return 0;
}

int address_range_parse(const char *text, struct address_range *range, struct error *error)
{
	size_t split = strcspn(text, "-+");
	CLEANUP(free) char *first = strndup(text, split);
	u64 start = 0, end = UINT64_MAX, size = 0;
	int ret;

	if (!first)
		return error_no_memory(error);
	if (!text[split]) {
		error_usage(error, "'%s' is not a range", text);
		return error_remedy(error, "write START-END or START+SIZE, like 0x100000+4M");
	}
	ret = parse_address(first, &start, error);
	if (ret)
		return ret;

	if (text[split] == '-')
		ret = parse_address(text + split + 1, &end, error);
	else if (value_parse_size(text + split + 1, &size, NULL))
		ret = parse_address(text + split + 1, &size, error);
	if (ret)
		return ret;
	if (text[split] == '+' && size < UINT64_MAX - start)
		end = start + size;
	if (end <= start)
		return error_usage(error, "the range '%s' is empty", text);
	*range = (struct address_range){ start, end };
	return 0;
}
