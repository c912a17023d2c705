// SPDX-License-Identifier: MIT
#include "consumer/format/kernel/hints.h"

#include <ctype.h>

static const struct tep_print_arg *uncast(const struct tep_print_arg *arg)
{
	while (arg && arg->type == TEP_PRINT_TYPE)
		arg = arg->typecast.item;
	return arg;
}

static bool is_field(const struct tep_print_arg *arg, const struct tep_format_field *field)
{
	arg = uncast(arg);
	if (!arg)
		return false;
	switch (arg->type) {
	case TEP_PRINT_FIELD:
		return !strcmp(arg->field.name, field->name);
	case TEP_PRINT_STRING:
		return !strcmp(arg->string.string, field->name);
	case TEP_PRINT_DYNAMIC_ARRAY:
		return arg->dynarray.field == field;
	default:
		return false;
	}
}

/* Whether it is the field and a constant, joined by '&'. */
static bool is_masked_field(const struct tep_print_arg *arg, const struct tep_format_field *field,
			    u64 *mask)
{
	const struct tep_print_arg *right;

	arg = uncast(arg);
	if (!arg || arg->type != TEP_PRINT_OP || strcmp(arg->op.op, "&") ||
	    !is_field(arg->op.left, field))
		return false;
	right = uncast(arg->op.right);
	*mask = right->type == TEP_PRINT_ATOM ? strtoull(right->atom.atom, NULL, 0) : 0;
	return true;
}

/* Looks through conditions too: `flags ? __print_flags(flags, ...) : "none"` is common. */
static void find_names(const struct tep_print_arg *arg, const struct tep_format_field *field,
		       struct hint *hint)
{
	u64 mask = 0;

	arg = uncast(arg);
	if (!arg || hint->symbols)
		return;
	switch (arg->type) {
	case TEP_PRINT_FLAGS:
		if (is_field(arg->flags.field, field) ||
		    is_masked_field(arg->flags.field, field, &mask))
			*hint = (struct hint){ SCHEMA_FLAGS, .symbols = arg->flags.flags };
		break;
	case TEP_PRINT_SYMBOL:
		if (is_field(arg->symbol.field, field) ||
		    (is_masked_field(arg->symbol.field, field, &mask) && mask))
			*hint = (struct hint){ SCHEMA_ENUM, .symbols = arg->symbol.symbols,
					       .mask = mask };
		break;
	case TEP_PRINT_HEX:
	case TEP_PRINT_HEX_STR:
		hint->as_bytes |= is_field(arg->hex.field, field);
		break;
	case TEP_PRINT_OP:
		find_names(arg->op.left, field, hint);
		find_names(arg->op.right, field, hint);
		break;
	default:
		break;
	}
}

/* `conversion` starts at the letter, as in "pS". */
static void take_conversion(const char *conversion, struct hint *hint)
{
	switch (*conversion) {
	case 's':
		hint->as_text = true;
		break;
	case 'o':
		hint->display = SCHEMA_OCTAL;
		break;
	case 'x':
	case 'X':
		hint->display = SCHEMA_HEX;
		break;
	case 'p':
		hint->as_bytes = true;
		hint->display = conversion[1] && strchr("sSfF", conversion[1]) ? SCHEMA_SYMBOL :
										 SCHEMA_HEX;
		break;
	}
}

struct hint hint_for(const struct tep_format_field *field)
{
	const struct tep_event *event = field->event;
	const struct tep_print_arg *arg = event->print_fmt.args;
	const char *at = event->print_fmt.format;
	struct hint hint = { 0 };

	if (event->flags & TEP_EVENT_FL_FAILED || !at)
		return hint;
	while (arg && !hint.symbols && (at = strchr(at, '%'))) {
		if (*++at == '%') {
			at++;
			continue;
		}
		for (; *at && (!isalpha((u8)*at) || strchr("hlLzZt", *at)); at++)
			if (*at == '*' && arg)
				arg = arg->next;
		if (is_field(arg, field))
			take_conversion(at, &hint);
		else
			find_names(arg, field, &hint);
		arg = arg ? arg->next : NULL;
	}
	return hint;
}
