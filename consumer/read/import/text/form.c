// SPDX-License-Identifier: MIT
/*
 * A form is text to match, in which a space stands for any number and "{L name}" for a field. The
 * name "_" drops the field. The letter L is one of these:
 *
 *	d u x	an integer: signed, unsigned, or in hex
 *	r	a syscall's result, in hex
 *	D	a device, as "8,0" or "8:0"
 *	S	a task's state
 *	e	an integer, by the names that its type has
 *	b	"begin" for 1 and "end" for 0
 *	i	an IP address
 *	A	a syscall's six arguments
 *	s c w f	a text: any, a task's name, one word, or a function
 */
#include <arpa/inet.h>

#include "consumer/format/kernel/task_state.h"
#include "consumer/read/import/named/types.h"
#include "consumer/read/import/text/fields.h"
#include "consumer/read/import/text/scan.h"

#define MINOR_BITS 20
#define ERRNO_MAX 4095
/* Where a text ends is found by trying. This keeps a line's time in step with its length. */
#define TRIES_MAX 512

struct match {
	struct text_fields *fields;
	u32 tries;
};

struct slot {
	char letter;
	const char *name;
	size_t length;
	const char *rest; /* of the form */
};

u64 state_read(const struct text_fields *fields, const char *text, size_t length)
{
	u64 number;

	if (scan_text(&text, "0x") ? scan_hex(&text, &number) : scan_digits(&text, 10, &number))
		return fields->is_old_kernel || !task_state_is_reported(number) ?
			       task_state_of_bits(number, TASK_STATE_OLD_LETTERS) :
			       number;
	/* trace-cmd's plug-in has long called this bit by an older kernel's letter. */
	if (length == 1 && *text == 'W')
		text = "I";
	return task_state_of_letters(text, length);
}

static bool scan_state(const struct text_fields *fields, const char **at, u64 *state)
{
	size_t length = strspn(*at, is_digit(**at) ? "0123456789" : "RSDTtXZPIxKWNn|+");

	*state = state_read(fields, *at, length);
	*at += length;
	return length;
}

static bool scan_device(const char **at, u64 *device)
{
	u64 major, minor;

	if (!scan_digits(at, 10, &major) || !(scan_text(at, ",") || scan_text(at, ":")) ||
	    !scan_digits(at, 10, &minor))
		return false;
	*device = major << MINOR_BITS | minor;
	return true;
}

/* A 32-bit kernel's errors have only eight digits. */
static bool scan_result(const char **at, u64 *result)
{
	if (!scan_hex(at, result))
		return false;
	if (*result <= UINT32_MAX && *result >= (u32)-ERRNO_MAX)
		*result = (s32)*result;
	return true;
}

static bool scan_symbol(const struct schema_table *table, const char **at, u64 *value)
{
	const char *name = *at;
	size_t length = scan_word(at);

	for (u32 i = 0; table && i < table->count; i++) {
		if (strncmp(table->symbols[i].name, name, length) || table->symbols[i].name[length])
			continue;
		*value |= table->symbols[i].value;
		return true;
	}
	return !length;
}

static bool scan_symbols(const struct text_fields *fields, const struct slot *slot, const char **at,
			 u64 *value)
{
	char event[SCHEMA_NAME_MAX + 1], name[FIELD_NAME_MAX + 1];
	struct schema_field field = { name };

	if (is_digit(**at))
		return scan_decimal(at, value);
	snprintf(event, sizeof(event), "%s:%s", fields->group, fields->event);
	snprintf(name, sizeof(name), "%.*s", (int)slot->length, slot->name);
	type_refine(event, 0, &field);
	do {
		if (!scan_symbol(field.table, at, value))
			return false;
	} while (scan_text(at, "|"));
	return true;
}

static bool scan_arguments(const char **at, u64 *arguments)
{
	for (u32 i = 0; i < RUBATO_SYSCALL_ARGUMENTS; i++)
		if ((i && !scan_text(at, ", ")) || !scan_hex(at, &arguments[i]))
			return false;
	return true;
}

bool address_read(const char *text, size_t length, void *bytes, enum field_kind *kind,
		  struct named_value *value)
{
	bool is_long = memchr(text, ':', length);
	char copy[INET6_ADDRSTRLEN];

	if (length >= sizeof(copy))
		return false;
	*(char *)mempcpy(copy, text, length) = '\0';
	if (inet_pton(is_long ? AF_INET6 : AF_INET, copy, bytes) != 1)
		return false;
	*kind = is_long ? FIELD_IPV6 : FIELD_IPV4;
	value->data = bytes;
	value->size = is_long ? sizeof(struct in6_addr) : sizeof(struct in_addr);
	return true;
}

/* Of those that show by themselves where they end. */
static bool scan_value(struct text_fields *fields, const struct slot *slot, const char **at,
		       enum field_kind *kind, struct named_value *value)
{
	u64 *bytes = fields->at[fields->count].bytes;
	const char *start = *at;

	*kind = FIELD_SIGNED;
	switch (slot->letter) {
	case 'u':
		*kind = FIELD_UNSIGNED;
		return scan_digits(at, 10, &value->number);
	case 'x':
		*kind = FIELD_HEX;
		return scan_hex(at, &value->number);
	case 'r':
		return scan_result(at, &value->number);
	case 'D':
		*kind = FIELD_DEVICE;
		return scan_device(at, &value->number);
	case 'S':
		return scan_state(fields, at, &value->number);
	case 'e':
		return scan_symbols(fields, slot, at, &value->number);
	case 'b':
		value->number = scan_text(at, "begin");
		return value->number || scan_text(at, "end");
	case 'i':
		*at += strspn(*at, "0123456789abcdef.:");
		return address_read(start, *at - start, bytes, kind, value);
	case 'A':
		*kind = FIELD_ARGUMENTS;
		*value = (struct named_value){ 0, bytes, sizeof(fields->at[0].bytes) };
		return scan_arguments(at, bytes);
	default:
		return scan_decimal(at, &value->number);
	}
}

static void add(struct text_fields *fields, const struct slot *slot, enum field_kind kind,
		struct named_value value)
{
	if (*slot->name != '_')
		fields_add(fields, slot->name, slot->length, kind, value);
}

/* Its name without the offset that a plug-in adds; or its address, if that is all there is. */
static void add_function(struct text_fields *fields, const struct slot *slot, const char *text,
			 size_t length)
{
	struct named_value value = { 0, text, MIN(length, strcspn(text, " ")) };
	const char *slash = memchr(text, '/', value.size);

	if (scan_text(&text, "0x") && scan_hex(&text, &value.number)) {
		add(fields, slot, FIELD_HEX, value);
		return;
	}
	if (slash && !memchr(value.data, '+', length))
		value.size = slash - (const char *)value.data;
	add(fields, slot, FIELD_TEXT, value);
}

static bool match_rest(struct match *match, const char *form, const char *at);

/* Takes the shortest text after which the rest matches. */
static bool match_text(struct match *match, const struct slot *slot, const char *start)
{
	struct text_fields *fields = match->fields;
	size_t longest = slot->letter == 'c' ? strnlen(start, RUBATO_COMM_SIZE) :
			 slot->letter == 's' ? strlen(start) :
					       strcspn(start, " ");
	u32 count = fields->count;

	/* A module's name in brackets may follow a function's. */
	if (slot->letter == 'f' && !strncmp(start + longest, " [", 2))
		longest += 1 + strcspn(start + longest + 1, " ");
	for (size_t length = slot->letter == 'f' ? longest : 0; length <= longest; length++) {
		if (start[length] != *slot->rest && slot->letter != 'f')
			continue;
		if (++match->tries > TRIES_MAX)
			break;
		if (slot->letter == 'f')
			add_function(fields, slot, start, length);
		else
			add(fields, slot, FIELD_TEXT, (struct named_value){ 0, start, length });
		if (match_rest(match, slot->rest, start + length))
			return true;
		fields->count = count;
	}
	return false;
}

static bool match_rest(struct match *match, const char *form, const char *at)
{
	while (*form) {
		struct named_value value = { 0 };
		enum field_kind kind;
		struct slot slot;

		if (*form != '{') {
			if (*at++ != *form)
				return false;
			/* A text keeps the spaces that it begins with. */
			if (*form++ == ' ' && !(form[0] == '{' && strchr("scw", form[1])))
				scan_spaces(&at);
			continue;
		}
		slot = (struct slot){ form[1], form + strlen("{L ") };
		slot.rest = strchr(slot.name, '}') + 1;
		slot.length = slot.rest - 1 - slot.name;
		if (strchr("scwf", slot.letter))
			return match_text(match, &slot, at);
		if (!scan_value(match->fields, &slot, &at, &kind, &value))
			return false;
		add(match->fields, &slot, kind, value);
		form = slot.rest;
	}
	scan_spaces(&at);
	return !*at;
}

bool form_read(struct text_fields *fields, const char *form, const char *body)
{
	struct match match = { fields };

	if (match_rest(&match, form, body))
		return true;
	fields->count = 0;
	return false;
}
