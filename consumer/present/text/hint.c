// SPDX-License-Identifier: MIT
#include "consumer/present/text/hint.h"

#include <float.h>
#include <math.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/error.h"
#include "consumer/base/text/escape.h"
#include "consumer/base/text/outbuf.h"

#define ERRNO_MAX 4095
#define MINOR_BITS 20
#define SIGNALS 64

size_t hint_size(const struct schema_field *field)
{
	size_t size = field->display == SCHEMA_SIGNALS ? SIGNALS * sizeof("64 ") :
							 OUTBUF_NUMBER_MAX;

	for (u32 i = 0; field->table && i < field->table->count; i++)
		size += ESCAPE_GROWTH * strlen(field->table->symbols[i].name) + 1;
	return size;
}

static char *put_decimal(char *to, const struct schema_field *field, u64 value)
{
	return field->is_signed ? put_signed(to, value) : put_unsigned(to, value);
}

static u64 own_bits(const struct schema_field *field, u64 value)
{
	return value & ~0ULL >> (64 - 8 * field->size);
}

static char *put_symbol(char *to, const struct schema_symbol *symbol)
{
	return escape_text(to, symbol->name, strlen(symbol->name));
}

static char *put_enum(char *to, const struct schema_field *field, u64 value)
{
	for (u32 i = 0; i < field->table->count; i++)
		if (field->table->symbols[i].value == value)
			return put_symbol(to, &field->table->symbols[i]);
	return put_decimal(to, field, value);
}

static char *put_flags(char *to, const struct schema_field *field, u64 value)
{
	const char *start = to;
	u64 used = 0;

	for (u32 i = 0; i < field->table->count; i++) {
		const struct schema_symbol *symbol = &field->table->symbols[i];

		if ((value & symbol->mask) != symbol->value || symbol->mask & used)
			continue;
		used |= symbol->mask;
		*to = '|';
		to = put_symbol(to + (to != start), symbol);
	}
	value = own_bits(field, value & ~used);
	if (!value)
		return to == start ? put_literal(to, "0") : to;
	*to = '|';
	return put_hex(to + (to != start), value);
}

static char *put_signal(char *to, const struct schema_table *table, u32 number)
{
	for (u32 i = 0; i < table->count; i++) {
		const char *name = table->symbols[i].name;

		if (table->symbols[i].value != 1ULL << (number - 1))
			continue;
		name += strncmp(name, "SIG", strlen("SIG")) ? 0 : strlen("SIG");
		return escape_text(to, name, strlen(name));
	}
	return put_unsigned(to, number);
}

static char *put_signals(char *to, const struct schema_table *table, u64 set)
{
	if (__builtin_popcountll(set) >= SIGNALS * 2 / 3) {
		*to++ = '~';
		set = ~set;
	}
	*to++ = '[';
	while (set) {
		to = put_signal(to, table, __builtin_ctzll(set) + 1);
		set &= set - 1;
		if (set)
			*to++ = ' ';
	}
	return put_literal(to, "]");
}

/* With the fewest digits that give it back. JSON has no word for the numbers that are not finite. */
static char *put_real(char *to, u64 bits)
{
	int length, digits = DBL_DIG;
	double value;

	memcpy(&value, &bits, sizeof(value));
	if (!isfinite(value))
		return put_literal(to, "null");
	do
		length = snprintf(to, OUTBUF_NUMBER_MAX + 1, "%.*g", digits, value);
	while (digits++ < DBL_DECIMAL_DIG && strtod(to, NULL) != value);
	return to + length;
}

char *put_hinted(char *to, const struct schema_field *field, u64 value)
{
	const char *name;

	switch (field->display) {
	case SCHEMA_HEX:
	case SCHEMA_SYMBOL:
		return put_hex(to, own_bits(field, value));
	case SCHEMA_OCTAL:
		return put_octal(to, own_bits(field, value));
	case SCHEMA_ERRNO:
		name = value >= (u64)-ERRNO_MAX ? errno_name(-value) : NULL;
		return name ? stpcpy(put_literal(to, "-"), name) : put_decimal(to, field, value);
	case SCHEMA_DEVICE:
		to = put_literal(put_unsigned(to, value >> MINOR_BITS), ",");
		return put_unsigned(to, value & ((1U << MINOR_BITS) - 1));
	case SCHEMA_ENUM:
		return put_enum(to, field, value);
	case SCHEMA_FLAGS:
		return put_flags(to, field, value);
	case SCHEMA_SIGNALS:
		return put_signals(to, field->table, value);
	case SCHEMA_REAL:
		return put_real(to, value);
	case SCHEMA_SOCKADDR:
	case SCHEMA_DECIMAL:
		break;
	}
	return put_decimal(to, field, value);
}
