// SPDX-License-Identifier: MIT
/* What a word means to an integer field: a number, perhaps with a unit, or a name for one. */
#include <ctype.h>
#include <strings.h>

#include "consumer/base/text/nearest.h"
#include "consumer/base/text/value.h"
#include "consumer/query/expr/internal.h"

#define ERRNO_LIMIT 544
#define MINOR_BITS 20

static bool find_symbol(const char *word, const struct schema_table *table, u64 *value)
{
	const struct schema_symbol *found = NULL;

	/* Letter case matters only where it must, as between the task states T and t. */
	for (u32 i = 0; table && i < table->count; i++)
		if (!strcmp(word, table->symbols[i].name) ||
		    (!found && !strcasecmp(word, table->symbols[i].name)))
			found = &table->symbols[i];
	if (found)
		*value = found->value;
	return found;
}

static bool find_errno(const char *word, u64 *value)
{
	for (int code = 1; code < ERRNO_LIMIT; code++) {
		if (errno_name(code) && !strcasecmp(word, errno_name(code))) {
			*value = code;
			return true;
		}
	}
	return false;
}

static bool parse_device(const char *word, u64 *value)
{
	char *end;
	unsigned long major = strtoul(word, &end, 10), minor;

	if (end == word || (*end != ':' && *end != ',') || !isdigit((unsigned char)end[1]))
		return false;
	minor = strtoul(end + 1, &end, 10);
	*value = (u64)major << MINOR_BITS | minor;
	return !*end && minor < 1 << MINOR_BITS;
}

/* "5m" is minutes to a duration, and mebibytes to anything else. */
static int parse_number(const char *word, const struct schema_field *field, u64 *value)
{
	char *end;

	if (!isdigit((unsigned char)*word) && *word != '.')
		return -EINVAL;
	errno = 0;
	*value = strtoull(word, &end, 0);
	if (!*end)
		return -errno;
	if (!word[strspn(word, "0123456789.")])
		return -EINVAL;
	if (!strcmp(field->name, "duration"))
		return value_parse_time(word, value, NULL);
	return value_parse_size(word, value, NULL) ? value_parse_time(word, value, NULL) : 0;
}

static int refuse(const char *word, const struct schema_field *field, struct error *error)
{
	struct nearest nearest = { .typed = word };

	if (!error)
		return -EINVAL;
	for (u32 i = 0; field->table && i < field->table->count; i++)
		nearest_offer(&nearest, field->table->symbols[i].name);
	for (int code = 1; field->display == SCHEMA_ERRNO && code < ERRNO_LIMIT; code++)
		if (errno_name(code))
			nearest_offer(&nearest, errno_name(code));
	error_usage(error, "%s is a number, and '%s' is none", field->name, word);
	return nearest_remedy(&nearest, "write one such as 10, 0x1f, 4K or 5ms", error);
}

static int parse_term(const char *term, const struct schema_field *field, u64 *value,
		      bool *negative, struct error *error)
{
	const char *word = term + (*term == '-' || *term == '+');

	if (find_symbol(term, field->table, value)) {
		*negative = field->is_signed && (s64)*value < 0;
		return 0;
	}
	*negative = *term == '-';
	if (find_errno(word, value))
		*negative |= field->display == SCHEMA_ERRNO;
	else if (!(field->display == SCHEMA_DEVICE && parse_device(word, value)) &&
		 (parse_number(word, field, value) || (*negative && *value > 1ULL << 63)))
		return refuse(term, field, error);
	*negative &= *value != 0;
	*value = *negative ? -*value : *value;
	return 0;
}

int expr_literal(const char *word, const struct schema_field *field, u64 *value, bool *negative,
		 struct error *error)
{
	char copy[RUBATO_GLOB_MAX], *rest = copy;
	const char *term;

	snprintf(copy, sizeof(copy), "%s", word);
	*value = 0;
	*negative = false;
	while ((term = strsep(&rest, "|"))) {
		bool term_negative;
		u64 bits = 0;
		int ret = parse_term(term, field, &bits, &term_negative, error);

		if (ret)
			return ret;
		*value |= bits;
		*negative |= term_negative;
	}
	return 0;
}
